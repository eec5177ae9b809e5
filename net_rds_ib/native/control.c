// SPDX-License-Identifier: GPL-2.0-only
/* Builds and applies the frames of the control endpoint. Each frame holds one message. */
#include "native/state.h"

/* The least size of each message. It may be longer, so that later versions can add fields. */
static const u8 control_size[] = {
	[RDSIB_T_CREDIT] = sizeof(struct rdsib_wire_head),
	[RDSIB_T_HELLO] = sizeof(struct rdsib_wire_hello),
	[RDSIB_T_BYE] = sizeof(struct rdsib_wire_bye),
	[RDSIB_T_PROBE] = sizeof(struct rdsib_wire_probe),
	[RDSIB_T_ANSWER] = sizeof(struct rdsib_wire_probe),
	[RDSIB_T_STALL] = sizeof(struct rdsib_wire_stall),
	[RDSIB_T_ADDRS] = sizeof(struct rdsib_wire_addrs),
};

/* The type of the next frame to send, or 0. */
enum rdsib_frame_type rdsib_control_due(const struct rdsib_state *state,
					const struct rdsib_native_path *path)
{
	const struct rdsib_credits *credits = &path->credits[RDSIB_EP_CONTROL];

	if (path->base.phase == RDSIB_DOWN || !rdsib_credits_can_send(credits))
		return 0;
	if (path->hello_due)
		return RDSIB_T_HELLO;
	if (path->base.phase < RDSIB_GREETED)
		return 0;
	if (path->answer_due)
		return RDSIB_T_ANSWER;
	if (path->probe_due)
		return RDSIB_T_PROBE;
	if (path->addrs_gen != state->paths.addrs_gen ||
	    path->told_last_resort != path->base.last_resort)
		return RDSIB_T_ADDRS;
	if (rdsib_sweep_due(&path->sweep_out, &state->stalls))
		return RDSIB_T_STALL;
	return rdsib_credits_due(credits) ? RDSIB_T_CREDIT : 0;
}

/* Whether a path that is down can and should tell the peer why. */
bool rdsib_control_can_bye(const struct rdsib_native_path *path)
{
	return !path->base.by_peer && rdsib_reason_can_say(path->base.reason) &&
	       path->credits[RDSIB_EP_CONTROL].usable.count;
}

static void build_hello(struct rdsib_state *state, struct rdsib_native_path *path,
			struct rdsib_frame *frame, struct rdsib_wire_hello *msg)
{
	struct rdsib_wire_node *node = rdsib_frame_put(frame, sizeof(*node));

	path->hello_due = false;
	msg->head.flags = (state->paths.vacated ? RDSIB_F_VACATED : 0) |
			  (path->base.drained ? RDSIB_F_GREETING : 0);
	node->id = cpu_to_be64(state->native->node);
	msg->src_id = cpu_to_be64(state->id);
	msg->dst_id = cpu_to_be64(state->peer_id);
	/*
	 * A dialer sends no update: it does not know yet whether the peer still has the session.
	 * One that needs a bounce list waits for the first data frame.
	 */
	if (!path->base.dialed && !path->base.greeting && !rdsib_bounces_any(&state->rx.bounces))
		rdsib_update_build(state, path, &msg->update);
}

/*
 * Writes a frame of @type, which counts as sent. The list in an RDSIB_T_ADDRS is
 * empty, for the caller to extend.
 */
void rdsib_control_build(struct rdsib_state *state, struct rdsib_native_path *path,
			 enum rdsib_frame_type type, struct rdsib_frame *frame, u64 now)
{
	struct rdsib_credits *credits = &path->credits[RDSIB_EP_CONTROL];
	struct rdsib_wire_head *head;
	void *msg;

	frame->limit = min(rdsib_credits_next_size(credits), frame->most);
	frame->signal = true;
	msg = memset(rdsib_frame_put(frame, control_size[type]), 0, control_size[type]);
	head = msg;
	head->type = type;
	rdsib_credits_send(credits, head);

	switch (type) {
	case RDSIB_T_HELLO:
		build_hello(state, path, frame, msg);
		break;
	case RDSIB_T_BYE:
		((struct rdsib_wire_bye *)msg)->reason = path->base.reason;
		break;
	case RDSIB_T_PROBE:
		path->probe_due = false;
		((struct rdsib_wire_probe *)msg)->cookie = cpu_to_be64(now);
		break;
	case RDSIB_T_ANSWER:
		path->answer_due = false;
		((struct rdsib_wire_probe *)msg)->cookie = path->cookie;
		break;
	case RDSIB_T_STALL:
		rdsib_stall_build(&state->stalls, &path->sweep_out, frame, msg);
		break;
	case RDSIB_T_ADDRS:
		path->addrs_gen = state->paths.addrs_gen;
		((struct rdsib_wire_addrs *)msg)->gen = cpu_to_be32(state->paths.addrs_gen);
		path->told_last_resort = path->base.last_resort;
		head->flags = (state->paths.vacated ? RDSIB_F_VACATED : 0) |
			      (path->base.last_resort ? RDSIB_F_STANDBY : 0);
		if (path->base.drained)
			rdsib_state_wake_at(state, now);
		break;
	default:
		break;
	}
}

static enum rdsib_reason receive_hello(struct rdsib_state *state, struct rdsib_native_path *path,
				       const struct rdsib_wire_hello *msg, u32 len, u64 now)
{
	const struct rdsib_wire_node *node = (const void *)(msg + 1);
	struct rdsib_identity peer = {
		.id = be64_to_cpu(msg->src_id),
		.knows = be64_to_cpu(msg->dst_id),
		.node = len >= sizeof(*msg) + sizeof(*node) ? be64_to_cpu(node->id) : 0,
		.vacated = msg->head.flags & RDSIB_F_VACATED,
	};
	enum rdsib_reason reason;

	if (path->base.phase != RDSIB_OPEN || path->hello_due || !peer.id ||
	    (path->base.dialed && peer.knows != state->id))
		return RDSIB_R_BAD_HELLO;
	reason = rdsib_identity_check(state, path, &peer, now);
	if (reason)
		return reason;
	state->rx.bounces.wanted = path->features & RDSIB_FEATURE_BOUNCES;
	if (!path->base.dialed || path->base.greeting) {
		rdsib_path_set_phase(&path->base, RDSIB_GREETED);
		path->base.greeted = now;
		path->hello_due = !path->base.dialed;
		return RDSIB_R_NONE;
	}
	reason = rdsib_update_receive(&state->tx, &msg->update, &state->done);
	if (!reason)
		rdsib_native_path_up(state, path, now);
	return reason;
}

static void receive_bye(struct rdsib_state *state, struct rdsib_native_path *path,
			const struct rdsib_wire_bye *msg, u64 now)
{
	enum rdsib_reason reason = rdsib_reason_from_wire(msg->reason, RDSIB_R_DISCONNECTED);

	/* Only a path that is up may close the session's other paths too. */
	if (path->base.phase == RDSIB_UP && (reason == RDSIB_R_IDLE || reason == RDSIB_R_CLOSING))
		rdsib_native_quit(state, reason, true, now);
	else
		rdsib_native_path_down(state, path, reason, true, now);
}

static enum rdsib_reason receive_stall(struct rdsib_state *state, struct rdsib_native_path *path,
				       const struct rdsib_wire_stall *msg, u64 now)
{
	enum rdsib_reason reason = rdsib_stall_apply(&state->tx.stalls, &path->sweep_in, msg);

	rdsib_state_await(state, now);
	rdsib_tx_stalls_changed(&state->tx);
	state->agenda.events |= RDSIB_EV_STALLS;
	return reason;
}

static enum rdsib_reason receive_addrs(struct rdsib_state *state, struct rdsib_native_path *path,
				       const struct rdsib_wire_addrs *msg, u32 len, u64 now)
{
	u32 count = be32_to_cpu(msg->count), gen = be32_to_cpu(msg->gen);

	if (count > RDSIB_MAX_ADDRS || len < struct_size(msg, addrs, count))
		return RDSIB_R_BAD_FRAME;
	if (rdsib_serial_after(gen, state->native->peer_addrs_gen)) {
		state->native->peer_addrs_gen = gen;
		state->paths.peer_vacated = msg->head.flags & RDSIB_F_VACATED;
		state->agenda.events |= RDSIB_EV_ADDRS;
	} else if (gen == state->native->peer_addrs_gen && path->base.preferred) {
		/* Another session may meanwhile have seen the peer's address on another node. */
		state->agenda.events |= RDSIB_EV_ADDRS_AGAIN;
	}
	path->base.listed = true;
	path->peer_last_resort = msg->head.flags & RDSIB_F_STANDBY;
	rdsib_active_review(state, now);
	rdsib_state_wake_at(state, now);
	return RDSIB_R_NONE;
}

/* Everything that can be checked without changing any state. */
static enum rdsib_reason control_check(struct rdsib_state *state,
				       const struct rdsib_native_path *path,
				       const struct rdsib_inbound *in)
{
	const struct rdsib_wire_head *head = in->data;

	if (in->len < sizeof(*head) || head->type >= ARRAY_SIZE(control_size) ||
	    !control_size[head->type] || in->len < control_size[head->type] || in->invalidated)
		return RDSIB_R_BAD_FRAME;
	if (path->base.phase < RDSIB_GREETED && head->type != RDSIB_T_HELLO &&
	    head->type != RDSIB_T_BYE)
		return RDSIB_R_BAD_HELLO;
	if (head->type == RDSIB_T_STALL)
		return rdsib_stall_prepare(&state->tx.stalls, in->data, in->len);
	return RDSIB_R_NONE;
}

/*
 * Applies a control frame. After RDSIB_R_NO_MEMORY nothing has changed, and the frame can be tried
 * again. For a HELLO, the caller must also hold the session's delivery lock.
 */
enum rdsib_reason rdsib_control_receive(struct rdsib_state *state, struct rdsib_native_path *path,
					const struct rdsib_inbound *in, u64 now)
{
	const struct rdsib_wire_head *head = in->data;
	const struct rdsib_wire_probe *probe = in->data;
	enum rdsib_reason reason;

	if (path->base.phase == RDSIB_DOWN)
		return RDSIB_R_NONE;
	reason = control_check(state, path, in) ?:
		 rdsib_credits_receive(&path->credits[RDSIB_EP_CONTROL], head);
	if (reason)
		return reason;
	if (head->type == RDSIB_T_HELLO && path->base.phase == RDSIB_OPEN)
		path->base.greeting = path->base.drained || head->flags & RDSIB_F_GREETING;
	/* A greeting is no sign of life, or each one would give a reason to dial the next. */
	if (!path->base.greeting)
		rdsib_liveness_heard(state, path, now);

	switch (head->type) {
	case RDSIB_T_HELLO:
		return receive_hello(state, path, in->data, in->len, now);
	case RDSIB_T_BYE:
		receive_bye(state, path, in->data, now);
		break;
	case RDSIB_T_PROBE:
		path->answer_due = true;
		path->cookie = probe->cookie;
		/* The peer may be waiting for an update that is stuck on another lane. */
		path->frame_due |= path->limit_sent != state->limit && state->paths.reply &&
				   rdsib_native_reply(state)->warm_until;
		/* Or its confirmation of our bounces may be. */
		path->frame_due |= rdsib_bounces_any(&state->rx.bounces);
		break;
	case RDSIB_T_ANSWER:
		rdsib_health_answered(state, path, now);
		break;
	case RDSIB_T_STALL:
		return receive_stall(state, path, in->data, now);
	case RDSIB_T_ADDRS:
		return receive_addrs(state, path, in->data, in->len, now);
	}
	return RDSIB_R_NONE;
}
