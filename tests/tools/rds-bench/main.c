// SPDX-License-Identifier: GPL-2.0-only
/* rds-bench: the same timed and checked load on RDS, TCP or bare verbs. See --help. */
#include <err.h>
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "lib/command.h"
#include "lib/pattern.h"
#include "lib/sock.h"
#include "lib/util.h"
#include "options.h"
#include "task.h"

static void open_task(struct task *t, const struct options *o, unsigned int index)
{
	struct channel_setup setup = o->setup;
	union addr *server = setup.server ? &setup.local : &setup.peer;
	u64 key = hash64(hash64(o->seed) + index);

	*server = addr_with_port(*server, addr_port(server) + index);
	t->transport = o->transport;
	t->channel = t->transport->open(&setup);
	t->requests = (struct plan){ key, o->size, o->size };
	t->replies = (struct plan){ ~key, o->reply, o->reply };
	t->depth = o->depth;
	t->work = o->work;
	task_make_blocks(t);
	if (o->reply && o->tasks == 1 && !setup.server)
		t->times = zalloc(MAX_TIMES * sizeof(*t->times));
}

static void *serve_thread(void *task)
{
	task_serve(task);
	return NULL;
}

static void *run_thread(void *task)
{
	task_run(task);
	return NULL;
}

static pthread_t start_thread(void *(*fn)(void *), struct task *t)
{
	pthread_t thread;

	errno = pthread_create(&thread, NULL, fn, t);
	if (errno)
		err(EXIT_FAILURE, "pthread_create");
	return thread;
}

static int compare_times(const void *a, const void *b)
{
	const u64 *x = a, *y = b;

	return (*x > *y) - (*x < *y);
}

/* By nearest rank. */
static double percentile_us(const u64 *sorted, size_t count, unsigned int percent)
{
	return (double)sorted[howmany(count * percent, 100) - 1] / NS_PER_US;
}

static void report(u64 messages, u64 ns, u64 *times)
{
	size_t count = MIN(messages, MAX_TIMES);

	printf("{\"messages\": %llu, \"seconds\": %.6f", messages, (double)ns / NS_PER_S);
	if (times && count) {
		qsort(times, count, sizeof(*times), compare_times);
		printf(", \"median_us\": %.2f, \"p99_us\": %.2f",
		       percentile_us(times, count, 50), percentile_us(times, count, 99));
	}
	puts("}");
}

static void run(struct task *tasks, unsigned int count, u64 duration, u64 least)
{
	u64 start = now_ns(), before = 0, after = 0;
	pthread_t threads[MAX_TASKS];

	for (unsigned int i = 0; i < count; i++) {
		before += tasks[i].seq;
		tasks[i].least = least;
		tasks[i].stop = !duration;
		threads[i] = start_thread(run_thread, &tasks[i]);
	}
	sock_poll(STDIN_FILENO, POLLIN, MIN(duration / NS_PER_MS, INT_MAX));
	for (unsigned int i = 0; i < count; i++)
		tasks[i].stop = true;
	for (unsigned int i = 0; i < count; i++) {
		pthread_join(threads[i], NULL);
		after += tasks[i].seq;
	}
	report(after - before, now_ns() - start, tasks->times);
}

static void obey(struct task *tasks, unsigned int count)
{
	struct request request;

	/* A line that stdio had read ahead could not end a run. */
	setvbuf(stdin, NULL, _IONBF, 0);
	while (request_read(&request)) {
		const char *seconds = request.name, *least = request.args[0];

		if (!*seconds)
			continue;
		require(least, "a run takes SECONDS and COUNT");
		run(tasks, count, parse_seconds(seconds), parse_number(least, UINT64_MAX));
	}
}

int main(int argc, char **argv)
{
	struct options o = options_parse(argc, argv);
	struct task *tasks = zalloc(o.tasks * sizeof(*tasks));

	setvbuf(stdout, NULL, _IOLBF, 0);
	pattern_init(MAX(o.setup.max_size, o.work.len));
	for (unsigned int i = 0; i < o.tasks; i++)
		open_task(&tasks[i], &o, i);
	puts("ready");

	if (o.setup.server) {
		for (unsigned int i = 1; i < o.tasks; i++)
			start_thread(serve_thread, &tasks[i]);
		task_serve(tasks);
	} else {
		obey(tasks, o.tasks);
	}
	return EXIT_SUCCESS;
}
