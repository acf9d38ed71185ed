/* A yield as on an idle machine. On a busy one, a real yield gives the core away, and nothing spins even when plain. */
int sched_yield(void) { return 0; }
