//! Exports in PyTorch's own layout, which escapes nothing.

use crate::{fails, read, rows};

/// What a run can put into its export.
#[derive(Clone, Copy)]
struct Texts<'a> {
    function: &'a str,
    stack: &'a str,
    kernel: &'a str,
    thread: &'a str,
    metadata: &'a str,
}

const CLEAN: Texts<'_> =
    Texts { function: "f", stack: "s", kernel: "k", thread: "t", metadata: "m" };

const UNESCAPED: [&str; 12] = [
    r"torch\cuda\__init__.py(219): _lazy_init",
    r"C:\users\",
    r"\ud800",
    "config.py(0): \u{1}\u{1b}\t\r",
    "lib = Library(\"test\", \"IMPL\")\n(1): <module>",
    r#"{"device": "cpu", "dtype": "float32"}(12): run"#,
    r#"{"name": "a", "pid": os.getpid(), "args": [{}]}(3): log"#,
    r#"a", "name": "b"#,
    r#"say("hi"} "#,
    r#""""A module's docstring."""(1): <module>"#,
    "\"",
    "table = {\n    \"a\": [1],\n}\n(1): <module>",
];

fn export(Texts { function, stack, kernel, thread, metadata }: Texts<'_>) -> String {
    format!(
        r#"
{{
  "schemaVersion": 1,
  "notes": {{"by": "{metadata}"}},
  "traceEvents": [
  {{
    "ph": "X", "cat": "python_function", "name": "{function}", "pid": 9, "tid": 1,
    "ts": 0.000, "dur": 10000.000,
    "args": {{
      "Python id": 2, "Call stack": "{stack}"
    }}
  }},
  {{
    "ph": "X", "cat": "cuda_runtime", "name": "cudaLaunchKernel", "pid": 9, "tid": 1,
    "ts": 100.000, "dur": 5.000,
    "args": {{
      "cbid": 211, "correlation": 7
    }}
  }},
  {{
    "ph": "X", "cat": "kernel", "name": "{kernel}", "pid": 0, "tid": 7,
    "ts": 110.000, "dur": 900.000,
    "args": {{
      "correlation": 7, "Group": "{stack}", "grid": [4, 8, 1]
    }}
  }},
  {{
    "ph": "i", "cat": "cpu_instant_event", "s": "t", "name": "{function}",
    "pid": 9, "tid": 1,
    "ts": 115.000,
    "args": {{
      "Bytes": 512
    }}
  }},
  {{
    "ph": "X", "cat": "cuda_runtime", "name": "cudaStreamSynchronize", "pid": 9, "tid": 1,
    "ts": 120.000, "dur": 1000.000,
    "args": {{
      "cbid": 131, "correlation": 8
    }}
  }},
  {{
    "name": "thread_name", "ph": "M", "ts": 0.000, "pid": 9, "tid": 1,
    "args": {{
      "name": "{thread}"
    }}
  }}
  ],
  "traceName": "{metadata}"
}}"#
    )
}

#[test]
fn a_text_that_is_not_escaped_changes_nothing() {
    let clean = read(export(CLEAN)).unwrap();
    assert_eq!(rows(&clean.workloads[0]), [(0, 1000, Some(32))]);
    assert_eq!(clean.run.as_ref().unwrap().wait_share(), 0.1);
    for text in UNESCAPED {
        // PyTorch takes line ends out of metadata.
        let metadata = &text.replace('\n', "");
        for texts in [
            Texts { function: text, ..CLEAN },
            Texts { stack: text, ..CLEAN },
            Texts { kernel: text, ..CLEAN },
            Texts { thread: text, ..CLEAN },
            Texts { metadata, ..CLEAN },
            Texts { function: text, stack: text, kernel: text, thread: text, metadata },
        ] {
            for form in [export(texts), export(texts).replace('\n', "\r\n")] {
                assert_eq!(read(&form).as_ref(), Ok(&clean), "{form}");
            }
        }
    }
}

#[test]
fn so_does_a_long_name_a_missing_value_or_a_byte_that_is_not_text() {
    let (clean, long) = (export(CLEAN), "\"x\"\n".repeat(1 << 19));
    let not_text = export(Texts { function: "~", ..CLEAN })
        .bytes()
        .map(|it| if it == b'~' { 0xf5 } else { it })
        .collect();
    for form in [
        export(Texts { function: &long, ..CLEAN }).into_bytes(),
        export(Texts { function: UNESCAPED[5], ..CLEAN }).replace('\n', "").into_bytes(),
        clean.replace("\"Group\": \"s\"", "\"Group\": ").into_bytes(),
        not_text,
    ] {
        assert_eq!(read(form), read(&clean));
    }
}

#[test]
fn a_cut_or_damaged_export_is_still_refused() {
    let text = UNESCAPED[0];
    let whole = export(Texts { function: text, stack: text, metadata: text, ..CLEAN });
    let in_name = whole.find(r#"init", "pid""#).unwrap();
    for end in 2..whole.len() {
        fails(&whole[..end], &[", line "]);
    }
    fails(&whole[..in_name], &["line 7", "cut off"]);
    fails(&whole[..whole.find("cudaStream").unwrap()], &["line 36", "cut off"]);
    for (good, bad, line) in [
        ("\"dur\": 1000.000", "\"dur\": 10\0\0.000", "line 37"),
        ("\"correlation\": 8", "\"correl\0\0\0\0\0\0: 8", "line 39"),
        ("\"dur\": 10000.000,", "\"dur\": 10000.000", "line 7"),
    ] {
        fails(whole.replace(good, bad), &["not valid JSON", line]);
    }
    // A block of zeros, from within one event's name or stack to within the next event.
    for from in [in_name, whole.find("Call stack").unwrap()] {
        let to = whole.find("\"cbid\": 211").unwrap();
        let damaged = [&whole[..from], &"\0".repeat(to - from), &whole[to..]].concat();
        fails(damaged, &["not valid JSON"]);
    }
}
