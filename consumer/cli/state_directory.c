#include "consumer/cli/state_directory.h"

#include "state/base/must.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

static bool make_directories(const char *path) {
    char *part = must_format("%s", path);
    for (char *slash = strchr(part + 1, '/'); slash != NULL; slash = strchr(slash + 1, '/')) {
        *slash = 0;
        (void)mkdir(part, 0777); /* the last one reports what is wrong */
        *slash = '/';
    }
    free(part);
    return mkdir(path, 0700) == 0 || errno == EEXIST;
}

int state_directory_lock(const char *path, struct error *error) {
    int directory = make_directories(path) ? open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    if (directory < 0) {
        error_write(error, EXIT_FAILED, "cannot use the state directory %s: %s; check --state-dir",
                    path, strerror(errno));
    } else if (flock(directory, LOCK_EX | LOCK_NB) != 0) {
        error_write(error, EXIT_USAGE,
                    "another instance is using the state directory %s; give each its own "
                    "--state-dir",
                    path);
        close(directory);
        directory = -1;
    }
    return directory;
}
