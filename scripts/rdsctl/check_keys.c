// SPDX-License-Identifier: GPL-2.0-only
/* The doctor's checks of cluster keys: one that is missing, and sessions that go without. */
#include "doctor.h"

static void check_protection(const struct record *session)
{
	const char *peer = record_addr(session, RDS_IB_A_REMOTE);

	if (session_works(session) && !record_has(session, RDS_IB_A_KEY))
		doctor_report("unprotected_session",
			      format("The session with %s is not protected", session_name(session)),
			      "the key is optional here, and one node had none when they connected",
			      format("ssh %s rdsctl key load --optional FILE  # %s",
				     shell_word(peer),
				     "once all nodes have it, load it without --optional"));
}

/* @keys is empty if the module is too old to have any. */
void check_keys(struct records keys, struct records sessions)
{
	if (!keys.count)
		return;
	if (record_number(keys.all, RDS_IB_A_REQUIRED)) {
		if (!record_has(keys.all, RDS_IB_A_KEY))
			doctor_report("missing_key", "This node refuses every peer",
				      "it requires a cluster key, and none is loaded",
				      "rdsctl key load /etc/rds-ib.keys/*.key");
	} else if (record_has(keys.all, RDS_IB_A_KEY)) {
		for (const struct record *one = sessions.all; one < end_of(sessions); one++)
			check_protection(one);
	}
}
