/* Takes its arguments, its variables and the kernel's vector to lie end to end, as programs do that set their title.
 * Then says how much of its address space is shared memory. */
#include <elf.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>

int main(int count, char **arguments, char **variables) {
  if (errno) return 4;
  for (const char *last = arguments[count - 1]; *variables; last = *variables++)
    if (*variables != last + strlen(last) + 1) return 1;
  const Elf64_auxv_t *entry = (const void *)(variables + 1);
  while (entry->a_type != AT_PAGESZ && entry->a_type != AT_NULL) entry++;
  if (entry->a_type == AT_NULL) return 2;

  FILE *maps = fopen("/proc/self/maps", "r");
  if (!maps) return 3;
  unsigned long from, to, shared = 0;
  for (char line[4096]; fgets(line, sizeof line, maps);)
    if (strstr(line, "SYSV") && sscanf(line, "%lx-%lx", &from, &to) == 2) shared += to - from;
  fclose(maps);
  printf("%lu\n", shared / entry->a_un.a_val);
  return 0;
}
