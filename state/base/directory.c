#include "state/base/directory.h"

#include "state/base/must.h"

#include <errno.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

bool directory_make(const char *path) {
    char *part = must_format("%s", path);
    for (char *slash = strchr(part, '/'); slash != NULL; slash = strchr(slash + 1, '/')) {
        *slash = 0;
        (void)mkdir(part, 0777); /* the last one reports what is wrong */
        *slash = '/';
    }
    free(part);
    return mkdir(path, 0700) == 0 || errno == EEXIST;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk) {
    (void)status, (void)type, (void)walk;
    (void)remove(path);
    return 0;
}

void directory_remove(const char *path) {
    (void)nftw(path, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}
