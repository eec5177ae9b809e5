// SPDX-License-Identifier: GPL-2.0-only
#include <arpa/inet.h>
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static struct sockaddr_in endpoint(const char *ip, const char *port)
{
	struct sockaddr_in sin = { .sin_family = AF_INET, .sin_port = htons(atoi(port)) };

	if (inet_pton(AF_INET, ip, &sin.sin_addr) != 1)
		errx(2, "%s: not an IPv4 address", ip);
	return sin;
}

int main(int argc, char **argv)
{
	int sending = argc == 6 && !strcmp(argv[1], "send"), fd, n;
	struct sockaddr_in local, peer;
	socklen_t len = sizeof(peer);
	char text[1024];

	if (!sending && (argc != 4 || strcmp(argv[1], "recv")))
		errx(2, "usage: hello recv ADDR PORT | hello send LOCAL_ADDR PEER_ADDR PORT TEXT");

	local = endpoint(argv[2], sending ? "0" : argv[3]);
	fd = socket(AF_RDS, SOCK_SEQPACKET, 0);
	if (fd < 0 || bind(fd, (struct sockaddr *)&local, len))
		err(1, "RDS socket on %s", argv[2]);

	if (sending) {
		peer = endpoint(argv[3], argv[4]);
		if (sendto(fd, argv[5], strlen(argv[5]), 0, (struct sockaddr *)&peer, len) < 0)
			err(1, "sendto");
		return 0;	/* The datagram is delivered even though we exit. */
	}

	n = recvfrom(fd, text, sizeof(text), 0, (struct sockaddr *)&peer, &len);
	if (n < 0)
		err(1, "recvfrom");
	printf("%s:%d says: %.*s\n", inet_ntoa(peer.sin_addr), ntohs(peer.sin_port), n, text);
	return 0;
}
