// SPDX-License-Identifier: GPL-2.0-only
/*
 * The Ethernet switch of one link: switch SOCKET...
 *
 * Each socket is a port for QEMU's stream back end, which puts a big-endian
 * length before every frame. The switch always reads, and drops what a port
 * has no room for, so a frozen or slow guest holds up no other.
 *
 * A line "FROM TO MILLIONTHS" on stdin sets the loss between two ports, and is
 * answered once it applies. The end of stdin ends the switch.
 */
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <net/ethernet.h>
#include <poll.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#define MAX_PORTS	8
#define MAX_STATIONS	64
#define PREFIX		sizeof(uint32_t)
#define IN_SIZE		(256 << 10)
#define OUT_SIZE	(8 << 20)

struct port {
	int listener;
	int fd;				/* -1 while no guest is attached */
	unsigned int loss[MAX_PORTS];	/* by destination, in millionths */
	size_t in_len;
	size_t out_start, out_end;
	uint8_t in[IN_SIZE];
	uint8_t out[OUT_SIZE];
};

struct station {
	uint8_t mac[ETH_ALEN];
	struct port *port;
};

static struct port ports[MAX_PORTS];
static struct station stations[MAX_STATIONS];
static unsigned int port_count, next_station;

static void die(const char *what)
{
	perror(what);
	exit(1);
}

static struct station *find_station(const uint8_t *mac)
{
	for (int i = 0; i < MAX_STATIONS && stations[i].port; i++)
		if (!memcmp(stations[i].mac, mac, ETH_ALEN))
			return &stations[i];
	return NULL;
}

static void learn(const uint8_t *mac, struct port *port)
{
	struct station *station = find_station(mac);

	if (!station) {
		station = &stations[next_station++ % MAX_STATIONS];
		memcpy(station->mac, mac, ETH_ALEN);
	}
	station->port = port;
}

static void enqueue(struct port *port, const uint8_t *record, size_t len)
{
	if (port->out_end + len > OUT_SIZE && port->out_start) {
		port->out_end -= port->out_start;
		memmove(port->out, port->out + port->out_start, port->out_end);
		port->out_start = 0;
	}
	if (port->out_end + len > OUT_SIZE)
		return;
	memcpy(port->out + port->out_end, record, len);
	port->out_end += len;
}

static void forward(struct port *from, const uint8_t *record, size_t len)
{
	const struct ether_header *eth = (const void *)(record + PREFIX);
	const struct station *known;

	if (len < PREFIX + sizeof(*eth))
		return;
	learn(eth->ether_shost, from);
	known = find_station(eth->ether_dhost);

	for (unsigned int i = 0; i < port_count; i++) {
		struct port *to = &ports[i];

		if (to == from || to->fd < 0 || (known && known->port != to))
			continue;
		if (random() % 1000000 >= from->loss[i])
			enqueue(to, record, len);
	}
}

static void detach(struct port *port)
{
	if (port->fd >= 0)
		close(port->fd);
	port->fd = -1;
	port->in_len = 0;
	port->out_start = 0;
	port->out_end = 0;
}

static void receive(struct port *port)
{
	size_t done = 0;
	ssize_t n;

	n = read(port->fd, port->in + port->in_len, IN_SIZE - port->in_len);
	if (n <= 0) {
		detach(port);
		return;
	}
	port->in_len += n;
	while (port->in_len - done >= PREFIX) {
		uint32_t prefix;
		size_t len;

		memcpy(&prefix, port->in + done, PREFIX);
		len = PREFIX + ntohl(prefix);
		if (port->in_len - done < len)
			break;
		forward(port, port->in + done, len);
		done += len;
	}
	port->in_len -= done;
	memmove(port->in, port->in + done, port->in_len);
}

static void transmit(struct port *port)
{
	ssize_t n;

	if (!port->out_end)
		return;
	n = send(port->fd, port->out + port->out_start,
		 port->out_end - port->out_start, MSG_NOSIGNAL);
	if (n > 0)
		port->out_start += n;
	if (port->out_start == port->out_end) {
		port->out_start = 0;
		port->out_end = 0;
	}
}

static void acknowledge(void)
{
	puts("ok");
	fflush(stdout);
}

static void control(void)
{
	unsigned int from, to, loss;
	char line[64];

	if (!fgets(line, sizeof(line), stdin))
		exit(0);
	if (sscanf(line, "%u %u %u", &from, &to, &loss) != 3 ||
	    from >= port_count || to >= port_count) {
		fprintf(stderr, "switch: bad command: %s", line);
		exit(1);
	}
	ports[from].loss[to] = loss;
	acknowledge();
}

static void open_port(struct port *port, const char *path)
{
	struct sockaddr_un addr = { .sun_family = AF_UNIX };

	snprintf(addr.sun_path, sizeof(addr.sun_path), "%s", path);
	port->fd = -1;
	port->listener = socket(AF_UNIX, SOCK_STREAM, 0);
	if (port->listener < 0 ||
	    bind(port->listener, (struct sockaddr *)&addr, sizeof(addr)) ||
	    listen(port->listener, 1))
		die(path);
}

static void serve(void)
{
	struct pollfd fds[1 + 2 * MAX_PORTS], *fd = fds;
	struct port *port, *end = ports + port_count;

	*fd++ = (struct pollfd){ STDIN_FILENO, POLLIN, 0 };
	for (port = ports; port < end; port++) {
		short events = POLLIN | (port->out_end ? POLLOUT : 0);

		*fd++ = (struct pollfd){ port->fd, events, 0 };
		*fd++ = (struct pollfd){ port->listener, POLLIN, 0 };
	}
	if (poll(fds, fd - fds, -1) < 0)
		return;

	for (port = ports, fd = fds + 1; port < end; port++, fd += 2) {
		if (fd[0].revents & ~POLLOUT)
			receive(port);
		if (fd[1].revents) {
			detach(port);
			port->fd = accept4(port->listener, NULL, NULL,
					   SOCK_NONBLOCK);
		}
	}
	for (port = ports; port < end; port++)
		transmit(port);
	if (fds[0].revents)
		control();
}

int main(int argc, char **argv)
{
	if (argc < 2 || argc > MAX_PORTS + 1) {
		fprintf(stderr, "usage: switch SOCKET... (at most %d)\n",
			MAX_PORTS);
		return 2;
	}
	for (int i = 1; i < argc; i++)
		open_port(&ports[port_count++], argv[i]);
	acknowledge();
	for (;;)
		serve();
}
