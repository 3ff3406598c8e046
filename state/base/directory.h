/* Whole trees of directories. */
#ifndef STATE_BASE_DIRECTORY_H
#define STATE_BASE_DIRECTORY_H

#include <stdbool.h>

/* Makes it, for its user alone, and any missing parents. A failure leaves its cause in errno. */
bool directory_make(const char *path);

/* Removes it and all that it holds, as far as it can. */
void directory_remove(const char *path);

#endif
