/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSIB_CTL_PARAM_H
#define RDSIB_CTL_PARAM_H

int rdsib_params_init(void);
void rdsib_params_exit(void);

#endif
