// SPDX-License-Identifier: GPL-2.0-only
/* Makes and reads key files. It avoids stdio, whose buffers cannot be wiped. */
#include <ctype.h>
#include <err.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "keyfile.h"

#define FAMILY		"rds_ib-key-"
#define PREFIX		FAMILY "1:"
#define KEY_DIGITS	(2 * RDS_IB_KEY_SIZE)
#define MAX_FILE	4096
#define SHARED_BITS	0077

/* Every copy of a key is here, so that any exit wipes it. */
static char text[MAX_FILE + 2];
static struct secret *secrets;
static size_t nr_secrets;

void keyfile_forget(void)
{
	explicit_bzero(text, sizeof(text));
	if (secrets)
		explicit_bzero(secrets, nr_secrets * sizeof(*secrets));
}

static void make_room(size_t count)
{
	if (prctl(PR_SET_DUMPABLE, 0) || atexit(keyfile_forget))
		err(EXIT_FAILURE, "protecting the key in memory");
	secrets = need(calloc(count, sizeof(*secrets)));
	nr_secrets = count;
}

void keyfile_generate(void)
{
	char *end = stpcpy(text, PREFIX);
	struct stat output;
	ssize_t len;

	make_room(1);
	if (getrandom(secrets->bytes, RDS_IB_KEY_SIZE, 0) != RDS_IB_KEY_SIZE)
		err(EXIT_FAILURE, "getrandom");
	for (size_t i = 0; i < RDS_IB_KEY_SIZE; i++) {
		*end++ = HEX_DIGITS[secrets->bytes[i] >> 4];
		*end++ = HEX_DIGITS[secrets->bytes[i] & 0xf];
	}
	*end++ = '\n';
	for (const char *at = text; at < end; at += len) {
		len = write(STDOUT_FILENO, at, end - at);
		if (len < 0)
			err(EXIT_FAILURE, "writing the key");
	}
	keyfile_forget();
	if (!fstat(STDOUT_FILENO, &output) && S_ISREG(output.st_mode) &&
	    output.st_mode & SHARED_BITS)
		warnx("others have access to that file; run chmod 600 on it, or use umask 077");
}

static const char *skip_space(const char *at)
{
	for (;;) {
		if (isspace((unsigned char)*at))
			at++;
		else if (!strncmp(at, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)))
			at += strlen(BYTE_ORDER_MARK);
		else if (!strncmp(at, NO_BREAK_SPACE, strlen(NO_BREAK_SPACE)))
			at += strlen(NO_BREAK_SPACE);
		else
			return at;
	}
}

static const char *complain_of_prefix(const char *start)
{
	if (!*start)
		return "it is empty";
	if (strcasestr(start, PREFIX))
		return "it has other text before the key";
	if (!strncasecmp(start, FAMILY, strlen(FAMILY)))
		return "its kind of key is unknown to this rdsctl, which reads " PREFIX;
	return "it does not start with " PREFIX " as the output of 'rdsctl key generate' does";
}

static const char *complain_of_digits(const char *digits)
{
	size_t count = strspn(digits, HEX_DIGITS);
	const char *rest = skip_space(digits + count);

	if (strcasestr(rest, FAMILY))
		return "it has more than one key; give each a file of its own";
	if (count == KEY_DIGITS)
		return *rest ? "it has other text after the key" : NULL;
	if (count > KEY_DIGITS || !*rest)
		return format("the key has %zu hex digits, and needs %d", count, KEY_DIGITS);
	if (rest != digits + count)
		return "the key is broken by a space or a line break";
	return format("character %zu after the colon is not a hex digit", count + 1);
}

static uint8_t digit_value(char digit)
{
	return digit <= '9' ? digit - '0' : tolower(digit) - 'a' + 10;
}

/* Returns what is wrong with the @len bytes of text, or NULL. */
static const char *parse(size_t len, struct secret *secret)
{
	const char *at = skip_space(text), *complaint;

	if (len > MAX_FILE)
		return "it is too large to be a key file";
	if (strlen(text) != len)
		return "it holds a NUL byte; a key is a line of text in UTF-8, not UTF-16";
	if (strncasecmp(at, PREFIX, strlen(PREFIX)))
		return complain_of_prefix(at);
	at += strlen(PREFIX);
	complaint = complain_of_digits(at);
	for (size_t i = 0; !complaint && i < RDS_IB_KEY_SIZE; i++)
		secret->bytes[i] = digit_value(at[2 * i]) << 4 | digit_value(at[2 * i + 1]);
	return complaint;
}

/* The mode of a terminal or a socket on standard input does not tell who can read the key. */
static void check_mode(int fd, const char *name, bool named)
{
	struct stat file;

	if (fstat(fd, &file))
		err(EXIT_USAGE, "%s", name);
	if (S_ISDIR(file.st_mode))
		errx(EXIT_USAGE, "%s: it is a folder; name the key files in it", name);
	if ((named || S_ISREG(file.st_mode)) && file.st_mode & SHARED_BITS)
		errx(EXIT_USAGE, "%s: others have access to it (mode %03o); run chmod 600 on it",
		     name, file.st_mode & ACCESSPERMS);
}

static void read_one(const char *path, struct secret *secret)
{
	bool named = strcmp(path, "-");
	char *name = printable(need(strdup(named ? path : "standard input")));
	int fd = named ? open(path, O_RDONLY | O_NOCTTY) : STDIN_FILENO;
	const char *complaint;
	size_t len = 0;
	ssize_t more;

	if (fd < 0)
		err(EXIT_USAGE, "%s", name);
	check_mode(fd, name, named);
	do {
		more = read(fd, text + len, MAX_FILE + 1 - len);
		if (more < 0)
			err(EXIT_USAGE, "%s", name);
		len += more;
	} while (more && len <= MAX_FILE);
	complaint = parse(len, secret);
	explicit_bzero(text, sizeof(text));
	if (complaint)
		errx(EXIT_USAGE, "%s: %s", name, complaint);
	if (named)
		close(fd);
	free(name);
}

/* Call this once. The keys are valid until keyfile_forget(). */
const struct secret *keyfile_read(char **paths, size_t count)
{
	make_room(count);
	for (size_t i = 0; i < count; i++)
		read_one(paths[i], &secrets[i]);
	return secrets;
}

/* Most of a key counts too. A path may have as many digits, as that of a container does. */
static bool looks_like_key(const char *word)
{
	if (strcasestr(word, PREFIX))
		return true;
	if (strchr(word, '/'))
		return false;
	for (; *word; word++)
		if (strspn(word, HEX_DIGITS) >= KEY_DIGITS * 3 / 4)
			return true;
	return false;
}

/* This must come before any message that could repeat an argument, even one of getopt(). */
void keyfile_refuse_arguments(char **argv)
{
	bool found = false;

	for (; *argv; argv++) {
		if (!looks_like_key(*argv))
			continue;
		explicit_bzero(*argv, strlen(*argv));
		found = true;
	}
	if (found)
		errx(EXIT_USAGE,
		     "an argument looks like a key, which others can see there; name its file, or - for standard input");
}
