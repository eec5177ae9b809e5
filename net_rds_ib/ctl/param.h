/* SPDX-License-Identifier: GPL-2.0-only */
/* The calls by which main.c tells the parameter handlers whether the module is running. */
#ifndef RDSIB_CTL_PARAM_H
#define RDSIB_CTL_PARAM_H

int rdsib_params_init(void);
void rdsib_params_exit(void);

#endif
