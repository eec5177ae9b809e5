// SPDX-License-Identifier: GPL-2.0-only
/* Handles the netlink commands that load, name and revoke cluster keys. */
#include "ctl/netlink.h"
#include "key/ring.h"
#include "path/conn.h"
#include "session/session.h"

static int session_check_keys(struct rdsib_session *session, void *arg)
{
	u64 now = rdsib_session_lock(session);
	struct rdsib_path *path;

	rdsib_for_each_path(path, &session->state.paths)
		if (path->phase != RDSIB_CONNECTING && path->phase != RDSIB_DOWN)
			rdsib_path_check_key(path, now);
	rdsib_session_update(session, now);
	rdsib_session_unlock(session);
	return 0;
}

/* Once this returns, no path carries anything that the keys forbid, and none is backing off. */
static void keys_changed(struct rdsib_net *rn)
{
	rdsib_sessions_walk(rn, session_check_keys, NULL);
	rdsib_sessions_refresh(rn);
}

/* Reads the key of a request, and wipes it there, since an error would echo the request. */
static int take_key(struct genl_info *info, struct rdsib_key *key)
{
	void *material;
	int err;

	if (GENL_REQ_ATTR_CHECK(info, RDS_IB_A_SECRET))
		return -EINVAL;
	material = nla_data(info->attrs[RDS_IB_A_SECRET]);
	err = rdsib_key_prepare(material, key);
	memzero_explicit(material, RDS_IB_KEY_SIZE);
	if (err != -ENOENT)
		return err;
	GENL_SET_ERR_MSG(info, "this kernel lacks AES-GCM or HMAC-SHA256");
	return -EOPNOTSUPP;
}

int rdsib_admin_key_set(struct sk_buff *skb, struct genl_info *info)
{
	struct nlattr *required = info->attrs[RDS_IB_A_REQUIRED];
	struct rdsib_net *rn = rdsib_genl_net(info);
	struct rdsib_key key;
	int err;

	err = take_key(info, &key) ?: rdsib_ring_add(rn, &key, !required || nla_get_u8(required));
	memzero_explicit(&key, sizeof(key));
	if (err == -ENOSPC)
		GENL_SET_ERR_MSG(info, "too many keys: revoke one first");
	if (!err)
		keys_changed(rn);
	return err;
}

int rdsib_admin_key_del(struct sk_buff *skb, struct genl_info *info)
{
	struct rdsib_net *rn = rdsib_genl_net(info);
	int err;

	if (GENL_REQ_ATTR_CHECK(info, RDS_IB_A_KEY))
		return -EINVAL;
	err = rdsib_ring_revoke(rn, nla_get_u64(info->attrs[RDS_IB_A_KEY]));
	if (err)
		GENL_SET_ERR_MSG(info, "no such key is loaded");
	else
		keys_changed(rn);
	return err;
}

int rdsib_admin_key_clear(struct sk_buff *skb, struct genl_info *info)
{
	rdsib_ring_clear(rdsib_genl_net(info));
	keys_changed(rdsib_genl_net(info));
	return 0;
}

int rdsib_admin_key_identify(struct sk_buff *skb, struct genl_info *info)
{
	struct sk_buff *reply;
	struct rdsib_key key;
	void *header;
	int err = take_key(info, &key);

	memzero_explicit(key.secret, sizeof(key.secret));
	if (err)
		return err;
	reply = genlmsg_new(nla_total_size_64bit(sizeof(u64)), GFP_KERNEL);
	if (!reply)
		return -ENOMEM;
	header = genlmsg_put_reply(reply, info, &rdsib_genl_family, 0, RDS_IB_CMD_KEY_IDENTIFY);
	if (!header || nla_put_u64_64bit(reply, RDS_IB_A_KEY, key.fingerprint, RDS_IB_A_PAD)) {
		nlmsg_free(reply);
		return -EMSGSIZE;
	}
	genlmsg_end(reply, header);
	return genlmsg_reply(reply, info);
}
