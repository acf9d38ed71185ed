//! Reading the libraries that are loaded, and changing what one of them imports.

use std::ffi::{CStr, c_int, c_void};
use std::ops::Range;
use std::slice;
use std::sync::atomic::{AtomicUsize, Ordering::Release};

const DT_PLTRELSZ: usize = 2;
const DT_HASH: usize = 4;
const DT_STRTAB: usize = 5;
const DT_SYMTAB: usize = 6;
const DT_RELA: usize = 7;
const DT_RELASZ: usize = 8;
const DT_JMPREL: usize = 23;

/// `GLOB_DAT` and `JUMP_SLOT`: the relocations that put a function's address in a slot.
const SLOTS: [u32; 2] = if cfg!(target_arch = "x86_64") { [6, 7] } else { [1025, 1026] };

#[repr(C)]
struct Relocation {
    offset: usize,
    kind: u32,
    symbol: u32,
    _addend: isize,
}

/// A library, which stays loaded while it is lent.
pub struct Library<'a> {
    pub path: &'a CStr,
    base: usize,
    segments: &'a [libc::Elf64_Phdr],
}

/// Visits the libraries until one gives an answer.
pub fn find_library<T, F: FnMut(&Library) -> Option<T>>(visit: F) -> Option<T> {
    unsafe extern "C" fn each<T, F: FnMut(&Library) -> Option<T>>(
        info: *mut libc::dl_phdr_info,
        _: usize,
        search: *mut c_void,
    ) -> c_int {
        // SAFETY: the loader describes a loaded library, and `search` is the pair that is given below.
        unsafe {
            let (info, (visit, found)) = (&*info, &mut *search.cast::<(F, Option<T>)>());
            let path = if info.dlpi_name.is_null() { c"" } else { CStr::from_ptr(info.dlpi_name) };
            let segments = slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into());
            *found = visit(&Library { path, base: info.dlpi_addr as usize, segments });
            found.is_some().into()
        }
    }
    let mut search = (visit, None);
    // SAFETY: the pair outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(each::<T, F>), (&raw mut search).cast()) };
    search.1
}

impl Library<'_> {
    /// The addresses of its segments of one kind.
    pub fn ranges(&self, kind: u32) -> impl Iterator<Item = Range<usize>> {
        self.segments.iter().filter(move |it| it.p_type == kind).map(|segment| {
            let start = self.base.wrapping_add(segment.p_vaddr as usize);
            start..start + segment.p_memsz as usize
        })
    }

    pub fn holds(&self, address: usize) -> bool {
        self.ranges(libc::PT_LOAD).any(|range| range.contains(&address))
    }

    fn value(&self, tag: usize) -> Option<usize> {
        let section = self.ranges(libc::PT_DYNAMIC).next()?;
        // SAFETY: the section is mapped, and holds pairs of a tag and a value.
        let pairs = unsafe {
            slice::from_raw_parts(section.start as *const [usize; 2], section.len() / 16)
        };
        pairs.iter().take_while(|pair| pair[0] != 0).find(|pair| pair[0] == tag).map(|pair| pair[1])
    }

    /// Whether the loader has added the base to the entry depends on the loader.
    fn table<T>(&self, tag: usize) -> Option<*const T> {
        self.value(tag).map(|at| if self.holds(at) { at } else { self.base.wrapping_add(at) } as _)
    }

    /// Gives the symbol at an index of its table, if that has this name.
    fn named(&self, name: &CStr) -> Option<impl Fn(u32) -> Option<libc::Elf64_Sym>> {
        let (symbols, strings) =
            (self.table::<libc::Elf64_Sym>(DT_SYMTAB)?, self.table::<u8>(DT_STRTAB)?);
        // SAFETY: the indices come from the library's own tables, which the loader has followed too.
        Some(move |index: u32| unsafe {
            let symbol = *symbols.add(index as usize);
            (CStr::from_ptr(strings.add(symbol.st_name as usize).cast()) == name).then_some(symbol)
        })
    }

    /// The address of a function that it defines, if it has the classic hash table, as musl does.
    pub fn export(&self, name: &CStr) -> Option<usize> {
        // SAFETY: that table's second word is the number of symbols.
        let count = unsafe { *self.table::<u32>(DT_HASH)?.add(1) };
        let symbol = (0..count).find_map(self.named(name)?).filter(|it| it.st_shndx != 0)?;
        Some(self.base + symbol.st_value as usize)
    }

    /// The slots through which it calls a function of another library's.
    pub fn imports(&self, name: &CStr) -> Vec<&AtomicUsize> {
        let Some(named) = self.named(name) else { return Vec::new() };
        let relocations = |(start, bytes)| {
            let count = self.value(bytes)? / size_of::<Relocation>();
            // SAFETY: the two entries describe a mapped table.
            Some(unsafe { slice::from_raw_parts(self.table::<Relocation>(start)?, count) })
        };
        let tables =
            [(DT_JMPREL, DT_PLTRELSZ), (DT_RELA, DT_RELASZ)].into_iter().filter_map(relocations);
        let wanted =
            tables.flatten().filter(|it| SLOTS.contains(&it.kind) && named(it.symbol).is_some());
        // SAFETY: a slot is an aligned word, which others only read or replace whole.
        wanted.map(|it| unsafe { AtomicUsize::from_ptr((self.base + it.offset) as _) }).collect()
    }

    /// Writes to one of its slots, if the system allows that. A slot that was read-only is so again afterwards.
    pub fn replace(&self, slot: &AtomicUsize, function: usize) {
        // SAFETY: the call takes no pointers.
        let size = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
        let page_of = |address: usize| address / size * size;
        let page = page_of(slot.as_ptr() as usize);
        let mut sealed = self.ranges(libc::PT_GNU_RELRO);
        let is_sealed = sealed.any(|it| (page_of(it.start)..page_of(it.end)).contains(&page));
        // SAFETY: the page is one that the loader has made read-only, and it stays readable.
        let protect =
            |access| !is_sealed || unsafe { libc::mprotect(page as _, size, access) } == 0;
        if protect(libc::PROT_READ | libc::PROT_WRITE) {
            slot.store(function, Release);
            protect(libc::PROT_READ);
        }
    }
}
