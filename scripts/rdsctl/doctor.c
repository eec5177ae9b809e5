// SPDX-License-Identifier: GPL-2.0-only
/* Runs the checks, and prints each problem with its cause and the command that mends it. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "doctor.h"
#include "output.h"

static size_t problems;

static void print_line(const char *label, const char *text)
{
	char *copy = printable(need(strdup(text)));

	printf("%s%s\n", label, copy);
	free(copy);
}

void doctor_report(const char *check, const char *problem, const char *cause, const char *mend)
{
	if (options.json) {
		cell_text("check", check);
		cell_text("problem", problem);
		cell_text("cause", cause);
		cell_text("mend", mend);
		row_end();
	} else {
		print_line(problems ? "\n" : "", problem);
		print_line("  cause: ", cause);
		print_line("  mend:  ", mend);
	}
	problems++;
}

static void check_version(void)
{
	char *loaded = version_loaded(), *installed = version_installed();

	if (loaded && installed && strverscmp(loaded, installed) < 0)
		doctor_report("old_module",
			      format("The loaded module is %s, but %s is installed", loaded,
				     installed),
			      "installing does not reload the module", "rds-ib-upgrade");
}

int run_doctor(char **args)
{
	struct records sessions = kernel_dump(RDS_IB_CMD_SESSION_GET);

	check_devices(kernel_dump(RDS_IB_CMD_DEVICE_GET));
	check_keys(kernel_dump_if_known(RDS_IB_CMD_KEY_GET), sessions);
	check_sessions(sessions);
	check_sockets(kernel_dump(RDS_IB_CMD_SOCKET_GET));
	check_version();
	table_print();
	return problems ? EXIT_FAILURE : EXIT_SUCCESS;
}
