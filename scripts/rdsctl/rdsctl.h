/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSCTL_H
#define RDSCTL_H

#include <netinet/in.h>
#include <stdbool.h>
#include <stdint.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))

#define DEFAULT_WAIT_MS	5000

#define BYTE_ORDER_MARK	"\xef\xbb\xbf"
#define NO_BREAK_SPACE	"\xc2\xa0"

/* Beside EXIT_SUCCESS and EXIT_FAILURE. */
#define EXIT_USAGE	2
#define EXIT_NO_MODULE	3
#define EXIT_DENIED	4

/**
 * struct options - what the command line says beside the command
 * @json: print JSON
 * @all: also show counters that are 0
 * @force: drain even if a session has no other path, or revoke the last key
 * @optional: with the keys that are loaded, still serve peers that have none
 * @tos: type of service, or -1 if none was given
 * @count: pings to send, events to wait for, or screens to show; 0 if none was given
 * @wait_ms: how long to wait for each answer, for a drain, or between screens; 0 if not given
 * @from: the address to ping from, or NULL
 */
struct options {
	bool json;
	bool all;
	bool force;
	bool optional;
	int tos;
	unsigned int count;
	int wait_ms;
	const char *from;
};

extern struct options options;

/* Each takes the words after its name, ended by NULL, and returns the exit status. */
int show_sessions(char **args);
int show_paths(char **args);
int show_sockets(char **args);
int show_stalls(char **args);
int show_traffic(char **args);
int run_top(char **args);
int show_devices(char **args);
int show_pools(char **args);
int show_counters(char **args);
int show_metrics(char **args);
int show_version(char **args);
int show_netns(char **args);
int run_doctor(char **args);
int run_monitor(char **args);
int run_ping(char **args);
int run_failover(char **args);
int run_drain(char **args);
int run_resume(char **args);
int run_table(char **args);
int run_key(char **args);

/* util.c. Text that a function returns is the caller's to free. */
void *need(void *memory);
[[gnu::format(printf, 1, 2)]] char *format(const char *pattern, ...);
char *printable(char *text);
bool addr_parse(const char *text, struct in6_addr *addr);
bool addr_within(const struct in6_addr *addr, const struct in6_addr *network, unsigned int prefix);
struct in6_addr addr_argument(const char *text);
char *addr_text(const struct in6_addr *addr, unsigned int scope);
char *fingerprint_text(uint64_t fingerprint);
uint64_t now_us(void);

/* system.c */
char *system_read(char *path);
uint64_t system_number(char *path);
int system_ask(char *command, char **line);
char *shell_word(const char *text);
char *version_loaded(void);
char *version_installed(void);

/* sockets.c */
struct records;
size_t count_stalled_ports(struct records sockets);

/* process.c */
char *process_with_socket(uint64_t inode, size_t nth);
void processes_forget(void);

#endif
