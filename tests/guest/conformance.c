// SPDX-License-Identifier: GPL-2.0-only
/* The AF_RDS socket interface, case by case, for this module or for Linux's own. */
#include <err.h>
#include <fnmatch.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "conformance/borrow.h"
#include "lib/pattern.h"
#include "lib/sock.h"
#include "lib/util.h"

#define CASE_DEADLINE_S	45
#define STOCK_VARIABLE	"RDS_STOCK"
#define HUGE_VARIABLE	"RDS_HUGE"
#define LINUX_VARIABLE	"RDS_LINUX"

static const char usage[] =
"usage: conformance [--list | --differences | --in-tree] [CASE...]\n"
"  CASE       a name or a shell pattern; all cases by default\n"
"  --list     print the names, and open no socket\n"
"  --differences\n"
"             print those that Linux's own RDS fails by our choice, and why\n"
"  --in-tree  Linux's own RDS is loaded: report the chosen differences as TODO\n"
"Needs root, and an RDMA device on " OWN_ADDR " with IPv6 addresses beside it.\n"
"The peer.* cases exist when " PEER_VARIABLE " names a node that runs\n"
"\"rds-probe echo ADDR 4000\", and the stock.* cases when " STOCK_VARIABLE " is set.\n"
PEER6_VARIABLE " adds peer.* cases for an echo on that node's IPv6 address.\n"
"Set " LINUX_VARIABLE " for the linux.* cases if that node runs Linux's own RDS, and\n"
HUGE_VARIABLE " for the huge.* cases if 128 MiB of huge pages are free.\n"
"Remote memory is borrowed from the \"rds-probe lend\" that " LENDER_VARIABLE " names, if it\n"
"is set. Those cases can crash Linux's own RDS, and --in-tree leaves them out.\n";

static const struct topic {
	const char *name;
	const struct test_case *cases;
	const char *needs;	/* a variable */
	bool ours_only;
} topics[] = {
	{ "socket", .cases = socket_cases },
	{ "bind", .cases = bind_cases },
	{ "connect", .cases = connect_cases },
	{ "send", .cases = send_cases },
	{ "recv", .cases = recv_cases },
	{ "poll", .cases = poll_cases },
	{ "close", .cases = close_cases },
	{ "ping", .cases = ping_cases },
	{ "room", .cases = room_cases },
	{ "stall", .cases = stall_cases },
	{ "option", .cases = option_cases },
	{ "cmsg", .cases = cmsg_cases },
	{ "errqueue", .cases = errqueue_cases },
	{ "info", .cases = info_cases },
	{ "peer", .cases = peer_cases, .needs = PEER_VARIABLE },
	{ "region", .cases = region_cases, .ours_only = true },
	{ "pin", .cases = pin_cases, .ours_only = true },
	{ "transfer", .cases = transfer_cases, .ours_only = true },
	{ "atomic", .cases = atomic_cases, .ours_only = true },
	{ "zerocopy", .cases = zerocopy_cases, .ours_only = true },
	{ "receipt", .cases = receipt_cases, .ours_only = true },
	{ "peer", .cases = receipt_peer_cases, .needs = PEER_VARIABLE, .ours_only = true },
	{ "deadline", .cases = deadline_cases, .ours_only = true },
	{ "peer", .cases = deadline_peer_cases, .needs = PEER_VARIABLE, .ours_only = true },
	{ "watch", .cases = watch_cases, .ours_only = true },
	{ "peer", .cases = watch_peer_cases, .needs = PEER_VARIABLE, .ours_only = true },
	{ "share", .cases = share_cases, .ours_only = true },
	{ "peer", .cases = share_peer_cases, .needs = PEER_VARIABLE, .ours_only = true },
	{ "gauge", .cases = gauge_cases, .ours_only = true },
	{ "peer", .cases = gauge_peer_cases, .needs = PEER_VARIABLE, .ours_only = true },
	{ "server", .cases = server_cases, .ours_only = true },
	{ "peer", .cases = server_peer_cases, .needs = PEER_VARIABLE, .ours_only = true },
	{ "oracle", .cases = oracle_cases, .ours_only = true },
	{ "peer", .cases = oracle_peer_cases, .needs = PEER_VARIABLE, .ours_only = true },
	{ "peer", .cases = oracle_peer6_cases, .needs = PEER6_VARIABLE, .ours_only = true },
	{ "pool", .cases = pool_cases, .ours_only = true },
	{ "huge", .cases = huge_cases, .needs = HUGE_VARIABLE, .ours_only = true },
	{ "linux", .cases = linux_cases, .needs = LINUX_VARIABLE, .ours_only = true },
	{ "stock", .cases = watch_stock_cases, .needs = STOCK_VARIABLE, .ours_only = true },
	{ "stock", .cases = stock_cases, .needs = STOCK_VARIABLE, .ours_only = true },
};

/* A case on one of its routes. */
struct job {
	char name[64];
	const struct test_case *test;
	enum route route;
	bool selected;
};

static struct job *jobs;
static size_t job_count;

static void add_job(const char *topic, const struct test_case *test, enum route route)
{
	struct job *job;

	jobs = reallocarray(jobs, ++job_count, sizeof(*jobs));
	if (!jobs)
		err(EXIT_FAILURE, "listing the cases");
	job = &jobs[job_count - 1];
	*job = (struct job){ .test = test, .route = route };
	snprintf(job->name, sizeof(job->name), "%s.%s%s%s", topic, test->name,
		 test->routes ? "." : "", test->routes ? route_name(route) : "");
}

static void add_topic(const struct topic *topic)
{
	for (const struct test_case *test = topic->cases; test->name; test++)
		for (unsigned int route = 1; route & ROUTES_ALL; route <<= 1)
			if (route & (test->routes ?: ROUTE_OWN))
				add_job(topic->name, test, route);
}

/* Returns how many jobs it added to the selection. */
static size_t select_jobs(const char *glob)
{
	size_t matched = 0, added = 0;

	for (struct job *job = jobs; job < jobs + job_count; job++) {
		if (fnmatch(glob, job->name, 0))
			continue;
		matched++;
		added += !job->selected;
		job->selected = true;
	}
	if (!matched)
		errx(EXIT_USAGE, "no case matches %s", glob);
	return added;
}

static bool passes(const struct job *job)
{
	pid_t child = fork();
	int status;

	if (!child) {
		alarm(CASE_DEADLINE_S);
		here = route_addr(job->route);
		job->test->run();
		exit(case_failed());
	}
	if (child < 0 || waitpid(child, &status, 0) < 0)
		err(EXIT_FAILURE, "running %s", job->name);

	if (WIFSIGNALED(status) && WTERMSIG(status) == SIGALRM)
		printf("# still running after %d s\n", CASE_DEADLINE_S);
	else if (WIFSIGNALED(status))
		printf("# %s\n", strsignal(WTERMSIG(status)));
	return !status;
}

/* Returns whether the result is an acceptable one. */
static bool run_job(const struct job *job, size_t number, bool in_tree)
{
	bool ok = passes(job);
	bool chosen = !ok && in_tree && job->test->in_tree;

	printf("%s %zu - %s%s%s\n", ok ? "ok" : "not ok", number, job->name,
	       chosen ? " # TODO in-tree: " : "", chosen ? job->test->in_tree : "");
	return ok || chosen;
}

int main(int argc, char **argv)
{
	bool differences = argc > 1 && !strcmp(argv[1], "--differences");
	bool list = differences || (argc > 1 && !strcmp(argv[1], "--list"));
	bool in_tree = argc > 1 && !strcmp(argv[1], "--in-tree");
	char **globs = argv + 1 + (list || in_tree);
	size_t selected = 0, number = 0;
	bool ok = true;

	if (*globs && **globs == '-') {
		fputs(usage, stderr);
		return EXIT_USAGE;
	}
	for (size_t i = 0; i < ARRAY_SIZE(topics); i++)
		if ((!topics[i].needs || getenv(topics[i].needs)) &&
		    !(in_tree && topics[i].ours_only))
			add_topic(&topics[i]);
	if (!*globs)
		selected = select_jobs("*");
	while (*globs)
		selected += select_jobs(*globs++);

	setvbuf(stdout, NULL, _IOLBF, 0);
	if (!list) {
		pattern_init(MAX_DATAGRAM + getpagesize());
		printf("TAP version 13\n1..%zu\n", selected);
	}
	for (struct job *job = jobs; job < jobs + job_count; job++) {
		if (!job->selected)
			continue;
		if (!list)
			ok &= run_job(job, ++number, in_tree);
		else if (!differences)
			puts(job->name);
		else if (job->test->in_tree)
			printf("%s %s\n", job->name, job->test->in_tree);
	}
	return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
