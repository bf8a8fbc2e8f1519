/* Plays a race, the same way each time: with threads, it fails the first time that it runs in a workspace. */
#include <stdio.h>

int main(void) {
  int loses_the_race = 0;
#ifdef BACKEND_Pthread
  loses_the_race = fopen("pool.has-run", "wx") != NULL;
#endif
  puts("1..1");
  printf("%s 1 - the pool starts in time\n", loses_the_race ? "not ok" : "ok");
}
