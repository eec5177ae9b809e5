// SPDX-License-Identifier: GPL-2.0-only
/*
 * The Ethernet switch of one link: switch SOCKET...
 *
 * Each socket is a port for QEMU's stream back end, which puts a big-endian
 * length before every frame. The switch always reads, and drops what a port
 * has no room for, so a frozen or slow guest holds up no other.
 *
 * Each line on stdin is answered once it applies, and its end ends the switch.
 *
 *	loss FROM TO MILLIONTHS		between two ports
 *	shape BYTES_A_SECOND MICROSECONDS	the rate (0 for any) and the delay
 *					towards each port
 *	sever 1|0			lose all packets of the next RoCE queue pair
 *					that sends a long one over IPv4; or stop that
 */
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <net/ethernet.h>
#include <netinet/ip.h>
#include <netinet/udp.h>
#include <poll.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

#define MAX_PORTS	8
#define MAX_STATIONS	64
#define PREFIX		sizeof(uint32_t)
#define IN_SIZE		(256 << 10)
#define OUT_SIZE	(8 << 20)
#define SECOND		1000000000ULL
#define ROCE_PORT	4791
#define LONG_PACKET	1024

/* A frame with its prefix, on its way through a slow or long link. */
struct frame {
	STAILQ_ENTRY(frame) next;
	uint64_t due;
	size_t len;
	uint8_t record[];
};

STAILQ_HEAD(frames, frame);

struct port {
	int listener;
	int fd;				/* -1 while no guest is attached */
	unsigned int loss[MAX_PORTS];	/* by destination, in millionths */
	struct frames cable;		/* towards the guest, oldest first */
	size_t cable_len;
	uint64_t busy_until;		/* sending what is in @cable */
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
static unsigned int rate, delay_us;

/* A route is told by its source address and UDP port, as ECMP does. Port 0 is none yet. */
static struct route {
	unsigned int severed;
	uint32_t addr;
	uint16_t port;
} route;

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

static uint64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * SECOND + now.tv_nsec;
}

/* Frames keep their order, also when the rate or the delay changes. */
static void launch(struct port *port, const uint8_t *record, size_t len)
{
	struct frame *frame;
	uint64_t now;

	if (!rate && !delay_us && !port->cable_len) {
		enqueue(port, record, len);
		return;
	}
	if (port->cable_len + len > OUT_SIZE)
		return;
	frame = malloc(sizeof(*frame) + len);
	if (!frame)
		die("malloc");
	now = now_ns();
	if (port->busy_until < now)
		port->busy_until = now;
	if (rate)
		port->busy_until += (len - PREFIX) * SECOND / rate;
	frame->due = port->busy_until + delay_us * 1000ULL;
	frame->len = len;
	memcpy(frame->record, record, len);
	STAILQ_INSERT_TAIL(&port->cable, frame, next);
	port->cable_len += len;
}

/* Passes on the frames that are due by @now. */
static void land(struct port *port, uint64_t now)
{
	struct frame *frame;

	while ((frame = STAILQ_FIRST(&port->cable)) && frame->due <= now) {
		STAILQ_REMOVE_HEAD(&port->cable, next);
		port->cable_len -= frame->len;
		enqueue(port, frame->record, frame->len);
		free(frame);
	}
}

/* The time until the next frame is due, in @wait; or NULL if there is none. */
static struct timespec *next_landing(struct timespec *wait)
{
	uint64_t due = UINT64_MAX, now = now_ns(), left;

	for (unsigned int i = 0; i < port_count; i++) {
		const struct frame *frame = STAILQ_FIRST(&ports[i].cable);

		if (frame && frame->due < due)
			due = frame->due;
	}
	left = due > now ? due - now : 0;
	*wait = (struct timespec){ left / SECOND, left % SECOND };
	return due == UINT64_MAX ? NULL : wait;
}

static int is_severed(const uint8_t *frame, size_t len)
{
	struct {
		struct iphdr ip;
		struct udphdr udp;
	} head;
	struct ether_header eth;

	if (!route.severed || len < sizeof(eth) + sizeof(head))
		return 0;
	memcpy(&eth, frame, sizeof(eth));
	memcpy(&head, frame + sizeof(eth), sizeof(head));
	if (eth.ether_type != htons(ETHERTYPE_IP) || head.ip.protocol != IPPROTO_UDP ||
	    head.udp.dest != htons(ROCE_PORT))
		return 0;
	if (!route.port && len >= LONG_PACKET) {
		route.addr = head.ip.saddr;
		route.port = head.udp.source;
	}
	return head.ip.saddr == route.addr && head.udp.source == route.port;
}

static void forward(struct port *from, const uint8_t *record, size_t len)
{
	const struct ether_header *eth = (const void *)(record + PREFIX);
	const struct station *known;

	if (len < PREFIX + sizeof(*eth) || is_severed(record + PREFIX, len - PREFIX))
		return;
	learn(eth->ether_shost, from);
	known = find_station(eth->ether_dhost);

	for (unsigned int i = 0; i < port_count; i++) {
		struct port *to = &ports[i];

		if (to == from || to->fd < 0 || (known && known->port != to))
			continue;
		if (random() % 1000000 >= from->loss[i])
			launch(to, record, len);
	}
}

static void detach(struct port *port)
{
	if (port->fd >= 0)
		close(port->fd);
	land(port, UINT64_MAX);
	port->busy_until = 0;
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
	if (sscanf(line, "loss %u %u %u", &from, &to, &loss) == 3 &&
	    from < port_count && to < port_count) {
		ports[from].loss[to] = loss;
	} else if (sscanf(line, "sever %u", &route.severed) == 1) {
		route.port = 0;
	} else if (sscanf(line, "shape %u %u", &rate, &delay_us) != 2) {
		fprintf(stderr, "switch: bad command: %s", line);
		exit(1);
	}
	acknowledge();
}

static void open_port(struct port *port, const char *path)
{
	struct sockaddr_un addr = { .sun_family = AF_UNIX };

	snprintf(addr.sun_path, sizeof(addr.sun_path), "%s", path);
	port->fd = -1;
	STAILQ_INIT(&port->cable);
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
	struct timespec wait;

	*fd++ = (struct pollfd){ STDIN_FILENO, POLLIN, 0 };
	for (port = ports; port < end; port++) {
		short events = POLLIN | (port->out_end ? POLLOUT : 0);

		*fd++ = (struct pollfd){ port->fd, events, 0 };
		*fd++ = (struct pollfd){ port->listener, POLLIN, 0 };
	}
	if (ppoll(fds, fd - fds, next_landing(&wait), NULL) < 0)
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
	for (port = ports; port < end; port++) {
		if (port->cable_len)
			land(port, now_ns());
		transmit(port);
	}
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
