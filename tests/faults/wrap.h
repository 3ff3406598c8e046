/* With `--wrap=name`, the linker sends calls of `name` to `__wrap_name`, and those of `__real_name`
 * to the original. This declares both, so that the compiler checks them against the original. */
#ifndef TESTS_FAULTS_WRAP_H
#define TESTS_FAULTS_WRAP_H

#define WRAP(name) extern __typeof__(name) __wrap_##name, __real_##name

#endif
