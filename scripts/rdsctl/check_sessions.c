// SPDX-License-Identifier: GPL-2.0-only
/* The doctor's checks of sessions: peers that cannot be reached, and missing second paths. */
#include <inttypes.h>
#include <string.h>

#include "doctor.h"

/* @mend is a pattern for the peer's address on the network that failed. */
static const struct advice {
	const char *reasons;
	const char *cause;
	const char *mend;
} advice[] = {
	{ " carrier_lost port_down ", "this node's link is down", "rdma link  # check its cable" },
	{ " address_removed ", "this node has lost its address", "ip address  # add it again" },
	{ " device_removed device_fatal ", "this node has lost an adapter",
	  "dmesg  # then reload its driver" },
	{ " peer_link_down ", "the peer's link is down", "ssh %s rdma link  # check its cable" },
	{ " drained ", "a device is drained, here or on the peer", "rdsctl resume DEVICE" },
	{ " rejected ", "nothing listens there, as in a container that has no RDS socket open",
	  "rdsctl ping %s  # once its program runs" },
	{ " no_listener closing ", "the peer has no RDS module loaded, or its container ended",
	  "ssh %1$s modprobe rds_ib; rdsctl ping %1$s" },
	{ " use_native ", "the nodes differ in the module parameter port",
	  "ssh %s cat /sys/module/rds_ib/parameters/port  # make them equal" },
	{ " forbidden ", "the path table or the parameter allow excludes it, here or on the peer",
	  "rdsctl table; cat /sys/module/rds_ib/parameters/allow  # allow %s" },
	{ " limit backlog_full ", "the peer is at max_sessions or max_half_open",
	  "ssh %s sysctl net.rds_ib  # raise the limit" },
	{ " no_key ", "one node requires a cluster key, and the other has none or speaks RDSv3",
	  "rdsctl key; ssh %s rdsctl key  # load the key where it is missing" },
	{ " wrong_key ", "the nodes have no cluster key in common",
	  "rdsctl key; ssh %s rdsctl key  # load the same key on both" },
	{ " key_revoked ", "the session's cluster key was revoked, here or on the peer",
	  "rdsctl key; ssh %s rdsctl key  # load the new key on both" },
	{ " bad_proof ", "the key exchange was altered, or another host poses as the peer",
	  "ssh %s rdsctl counters  # look for address translation, or a second owner" },
	{ " bad_seal ", "a frame was damaged or forged on its way",
	  "rdma statistic; ssh %s rdma statistic  # check the adapters and switches" },
	{ NULL, "the peer is off, or the network loses its packets",
	  "rdsctl ping %s  # if that fails, run rdsctl doctor there, and open UDP port 4791" },
};

static void report_failure(const char *check, const char *problem, const struct record *session)
{
	const struct record *failure = record_nests(session, RDS_IB_A_FAILURE).all;
	const char *reason = failure ? record_string(failure, RDS_IB_A_REASON) : "no answer yet";
	const char *remote = record_addr(failure ?: session, RDS_IB_A_REMOTE);
	const char *word = format(" %s ", reason);
	const struct advice *one = advice;

	while (one->reasons && !strstr(one->reasons, word))
		one++;
	doctor_report(check, problem, format("%s (%s, towards %s)", one->cause, reason, remote),
		      format(one->mend, shell_word(remote)));
}

/* Whether the session works, but the failure of one adapter's port could end all its paths. */
static bool hangs_on_one_port(const struct record *session)
{
	struct records paths = record_nests(session, RDS_IB_A_PATH);
	unsigned int working = 0, apart = 0;

	for (const struct record *path = paths.all; path < end_of(paths); path++) {
		working += path_works(path);
		apart += path_works(path) && !record_number(path, RDS_IB_A_OVERLAPS);
	}
	return working && apart < 2;
}

/* An adapter that has gone leaves no candidate behind. */
static bool has_second_network(const struct record *session)
{
	const struct record *failure = record_nests(session, RDS_IB_A_FAILURE).all;

	return record_number(session, RDS_IB_A_CANDIDATES) > 1 ||
	       (failure && !strcmp(record_string(failure, RDS_IB_A_REASON), "device_removed"));
}

char *session_name(const struct record *session)
{
	uint64_t tos = record_number(session, RDS_IB_A_TOS);
	char *peer = record_addr(session, RDS_IB_A_REMOTE);

	return tos ? format("%s at type of service %" PRIu64, peer, tos) : peer;
}

static void check_session(const struct record *session)
{
	const char *name = session_name(session);

	if (session_is_down(session)) {
		const char *heard = !record_has(session, RDS_IB_A_HEARD) ? "never heard" :
				    format("last heard %" PRIu64 " s ago",
					   record_number(session, RDS_IB_A_HEARD) / 1000);

		report_failure("unreachable_peer",
			       format("%s is unreachable: %s, %" PRIu64 " datagrams wait", name,
				      heard, record_number(session, RDS_IB_A_QUEUED)), session);
	} else if (hangs_on_one_port(session) && has_second_network(session) &&
		   record_number(session, RDS_IB_A_PROTOCOL) == RDS_IB_PROTOCOL_NATIVE) {
		report_failure("no_second_path",
			       format("The session with %s has no second path", name), session);
	}
}

void check_sessions(struct records sessions)
{
	for (const struct record *session = sessions.all; session < end_of(sessions); session++)
		check_session(session);
}
