/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The linker sends the module's calls of a wrapped function to its wrapper, so the
 * module needs no hook for tests. Kbuild looks for WRAP() at the start of a line.
 */
#ifndef RDSIB_TESTS_WRAP_H
#define RDSIB_TESTS_WRAP_H

#define WRAP(name) __typeof__(name) __real_##name, __wrap_##name

#endif
