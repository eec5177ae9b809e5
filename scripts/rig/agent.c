// SPDX-License-Identifier: GPL-2.0-only
/*
 * Process 1 of a guest: runs the host's commands, any number at once.
 *
 * Messages cross a virtio-serial port, each a struct header and a payload.
 * agent.py is the other end. On a real host the port is "-": the standard
 * streams of an ssh session.
 */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#define MAX_JOBS	256
#define CHUNK		16384

enum message {
	START,		/* to the guest: arguments, each ended by a NUL */
	INPUT,		/* to the guest: bytes for stdin; none closes it */
	SIGNAL,		/* to the guest: a number, for the process group */
	READY,
	STDOUT,
	STDERR,
	EXIT,		/* the status, or minus the fatal signal */
};

struct header {
	uint32_t type;
	uint32_t id;
	uint32_t len;
};

struct job {
	uint32_t id;
	pid_t pid;
	int fd[3];	/* our ends of its standard streams, or -1 */
	char *input;	/* not yet written to fd[0] */
	size_t input_len;
	bool input_ended;
};

static struct job jobs[MAX_JOBS];
static int job_count;
static int port_in = STDIN_FILENO, port_out = STDOUT_FILENO;

static void die(const char *what)
{
	perror(what);
	exit(1);
}

/* Nobody is left to end the commands. */
static void lose_port(const char *what)
{
	for (int i = 0; i < job_count; i++)
		kill(-jobs[i].pid, SIGKILL);
	die(what);
}

static void read_port(void *buf, size_t len)
{
	while (len) {
		ssize_t n = read(port_in, buf, len);

		if (n <= 0)
			lose_port("agent: read");
		buf += n;
		len -= n;
	}
}

static void reply(enum message type, uint32_t id, const void *data, size_t len)
{
	static char buf[sizeof(struct header) + CHUNK];
	struct header header = { type, id, len };
	size_t done = 0;

	memcpy(buf, &header, sizeof(header));
	memcpy(buf + sizeof(header), data, len);
	len += sizeof(header);
	while (done < len) {
		ssize_t n = write(port_out, buf + done, len - done);

		if (n <= 0)
			lose_port("agent: write");
		done += n;
	}
}

static void close_stream(struct job *job, int stream)
{
	if (job->fd[stream] >= 0)
		close(job->fd[stream]);
	job->fd[stream] = -1;
}

static void execute(char *args, size_t len)
{
	char **argv = calloc(len + 1, sizeof(*argv));
	sigset_t none;
	int argc = 0;

	if (!argv)
		die("agent: calloc");
	for (char *arg = args; arg < args + len; arg += strlen(arg) + 1)
		argv[argc++] = arg;
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	execvp(argv[0], argv);
	perror(argv[0]);
	_exit(127);
}

static void start(uint32_t id, char *args, size_t len)
{
	struct job *job = &jobs[job_count];
	int theirs[3];

	if (job_count++ == MAX_JOBS) {
		errno = EMFILE;
		die("agent: commands running");
	}
	*job = (struct job){ .id = id };
	for (int stream = 0; stream < 3; stream++) {
		int ends[2];

		if (pipe2(ends, O_CLOEXEC))
			die("agent: pipe");
		job->fd[stream] = ends[stream == 0];
		theirs[stream] = ends[stream != 0];
		fcntl(job->fd[stream], F_SETFL, O_NONBLOCK);
	}

	job->pid = fork();
	if (job->pid < 0)
		die("agent: fork");
	if (!job->pid) {
		setpgid(0, 0);
		for (int stream = 0; stream < 3; stream++)
			dup2(theirs[stream], stream);
		execute(args, len);
	}
	/* On both sides, so that a signal sent at once finds the group. */
	setpgid(job->pid, job->pid);
	for (int stream = 0; stream < 3; stream++)
		close(theirs[stream]);
}

static void feed(struct job *job)
{
	if (job->fd[0] >= 0 && job->input_len) {
		ssize_t n = write(job->fd[0], job->input, job->input_len);

		if (n > 0) {
			job->input_len -= n;
			memmove(job->input, job->input + n, job->input_len);
		} else if (errno != EAGAIN) {
			close_stream(job, 0);
		}
	}
	if (job->input_ended && !job->input_len)
		close_stream(job, 0);
}

static void add_input(struct job *job, const char *data, size_t len)
{
	job->input = realloc(job->input, job->input_len + len + 1);
	if (!job->input)
		die("agent: realloc");
	memcpy(job->input + job->input_len, data, len);
	job->input_len += len;
	job->input_ended |= !len;
	feed(job);
}

/* Returns whether there may be more. */
static bool forward(struct job *job, int stream)
{
	static char buf[CHUNK];
	ssize_t n;

	if (job->fd[stream] < 0)
		return false;
	n = read(job->fd[stream], buf, sizeof(buf));
	if (n > 0)
		reply(stream == 1 ? STDOUT : STDERR, job->id, buf, n);
	else if (!n)
		close_stream(job, stream);
	return n == sizeof(buf);
}

static void finish(struct job *job, int how)
{
	int32_t status = WIFEXITED(how) ? WEXITSTATUS(how) : -WTERMSIG(how);

	/* A command ends as a whole: nothing is left to disturb the next. */
	kill(-job->pid, SIGKILL);
	while (forward(job, 1) || forward(job, 2))
		;
	reply(EXIT, job->id, &status, sizeof(status));
	for (int stream = 0; stream < 3; stream++)
		close_stream(job, stream);
	free(job->input);
	*job = jobs[--job_count];
}

static void reap(int signals)
{
	struct signalfd_siginfo info;
	pid_t pid;
	int how;

	if (read(signals, &info, sizeof(info)) < 0)
		die("agent: signalfd");
	while ((pid = waitpid(-1, &how, WNOHANG)) > 0)
		for (int i = 0; i < job_count; i++)
			if (jobs[i].pid == pid)
				finish(&jobs[i], how);
}

static void serve_request(void)
{
	struct header header;
	char *data;

	read_port(&header, sizeof(header));
	data = malloc(header.len + 1);
	if (!data)
		die("agent: malloc");
	read_port(data, header.len);

	if (header.type == START)
		start(header.id, data, header.len);
	for (struct job *job = jobs; job < jobs + job_count; job++) {
		if (job->id == header.id && header.type == INPUT)
			add_input(job, data, header.len);
		if (job->id == header.id && header.type == SIGNAL)
			kill(-job->pid, *(int32_t *)data);
	}
	free(data);
}

static void serve(int signals)
{
	struct pollfd fds[2 + 3 * MAX_JOBS], *fd = fds;

	*fd++ = (struct pollfd){ port_in, POLLIN, 0 };
	*fd++ = (struct pollfd){ signals, POLLIN, 0 };
	for (struct job *job = jobs; job < jobs + job_count; job++) {
		int input = job->input_len ? job->fd[0] : -1;

		*fd++ = (struct pollfd){ input, POLLOUT, 0 };
		*fd++ = (struct pollfd){ job->fd[1], POLLIN, 0 };
		*fd++ = (struct pollfd){ job->fd[2], POLLIN, 0 };
	}
	if (poll(fds, fd - fds, -1) < 0)
		return;

	fd = fds + 2;
	for (struct job *job = jobs; job < jobs + job_count; job++, fd += 3) {
		if (fd[0].revents)
			feed(job);
		for (int stream = 1; stream < 3; stream++)
			if (fd[stream].revents)
				forward(job, stream);
	}
	if (fds[1].revents)
		reap(signals);
	if (fds[0].revents)
		serve_request();
}

int main(int argc, char **argv)
{
	sigset_t blocked;
	int signals;

	if (argc != 3) {
		fprintf(stderr, "usage: agent PORT|- DIRECTORY\n");
		return 2;
	}
	if (strcmp(argv[1], "-")) {
		port_in = open(argv[1], O_RDWR | O_CLOEXEC);
		if (port_in < 0)
			die(argv[1]);
		port_out = port_in;
	}
	if (chdir(argv[2]))
		die(argv[2]);

	sigemptyset(&blocked);
	sigaddset(&blocked, SIGCHLD);
	signals = signalfd(-1, &blocked, SFD_CLOEXEC);
	if (signals < 0)
		die("agent: signalfd");
	sigaddset(&blocked, SIGPIPE);
	sigprocmask(SIG_BLOCK, &blocked, NULL);

	reply(READY, 0, "", 0);
	for (;;)
		serve(signals);
}
