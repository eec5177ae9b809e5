// SPDX-License-Identifier: GPL-2.0-only
/* A schedule: a storm of traffic and faults, and then the recovery that must follow. */
#include <linux/hash.h>
#include <linux/slab.h>

#include "sim.h"

#define ACTIONS_MAX	40
#define PROGRESS_MS	6000
#define HAND_OVER_MS	2000
#define SETTLE_MS	12000
#define NEVER_IDLE_MS	600000

static const struct rdsib_timing timing = {
	.ack_delay = 5,
	.probe = 50,
	.probe_timeout = 700,
	.heartbeat = 1000,
	.failback = 200,
	.idle = NEVER_IDLE_MS,
	.backoff_min = 10,
	.backoff_max = 2000,
	.progress = 3000,
};

struct sim *sim_create(void)
{
	struct sim *sim = kvzalloc(sizeof(*sim), GFP_KERNEL);
	u32 i;

	if (!sim)
		return NULL;
	sim->send_buf = kmalloc(SZ_2K, GFP_KERNEL | __GFP_NOFAIL);
	INIT_LIST_HEAD(&sim->conns);
	INIT_LIST_HEAD(&sim->spare_conns);
	for (i = 0; i < 2; i++)
		INIT_LIST_HEAD(&sim->spare_bufs[i]);
	for (i = 0; i < SIM_ENDS; i++) {
		sim->ends[i].sim = sim;
		sim->ends[i].number = i;
		sim->ends[i].index = i % 2;
	}
	for (i = 0; i < sizeof(sim->noise); i++)
		sim->noise[i] = sim_below(sim, 256);
	return sim;
}

void sim_destroy(struct sim *sim)
{
	sim_net_destroy(sim);
	kfree(sim->send_buf);
	kvfree(sim);
}

void sim_begin(struct sim *sim, u32 seed, bool roaming)
{
	struct sim_end *end;
	u32 i;

	memset(sim, 0, offsetof(struct sim, ends));
	sim->random = seed * GOLDEN_RATIO_64;
	sim->random ^= sim->random >> 29;
	sim->now = 1;
	sim->timing = timing;
	if (sim_one_in(sim, 4))
		sim->timing.idle = 50 + sim_below(sim, 1000);
	sim->nr_links = sim_one_in(sim, 2) ? 2 : 3 + sim_one_in(sim, 2);
	sim->features = sim_one_in(sim, 5) ? 0 : RDSIB_FEATURES;
	sim->blind = sim_one_in(sim, 8);
	for (i = 0; i < sim->nr_links; i++)
		sim->links[i].latency = sim_below(sim, 4);
	sim->bulky = sim_one_in(sim, 12);
	sim->window = sim->bulky ? 2 * SIM_MAX_LEN : 256 << sim_below(sim, 6);
	sim->max_runs = 1 + sim_below(sim, RDSIB_FRAME_MAX_RUNS);
	sim->roaming = roaming;
	sim->tabled = roaming && sim_one_in(sim, 3);
	for (i = 0; i < 2; i++)
		sim->holders[i] = &sim->ends[i];
	for (end = sim->ends; end < sim_ends_limit(sim); end++) {
		memset(&end->ledger, 0, offsetof(struct sim_ledger, fates));
		end->known = sim->holders[!end->index];
		end->state.paths.vacated = end != sim->holders[end->index];
		sim_end_start(end);
	}
}

void sim_pass_time(struct sim *sim, u32 ms)
{
	u64 until = sim->now + ms;

	while (sim_step(sim, until))
		;
}

void sim_finish(struct sim *sim)
{
	struct sim_end *end;

	for (end = sim->ends; end < sim_ends_limit(sim); end++)
		sim_end_stop(end, false);
	sim_net_reset(sim);
}

static void storm(struct sim *sim)
{
	static const u32 pauses[] = { 1, 1, 3, 3, 10, 10, 60, 400 };
	u32 count = 1 + sim_below(sim, ACTIONS_MAX);

	while (count-- && !sim_failed(sim)) {
		sim_act(sim);
		sim_pass_time(sim, sim_below(sim, pauses[sim_below(sim, ARRAY_SIZE(pauses))]));
	}
}

/* Runs until @goal holds for the holders of both addresses. */
static void expect(struct sim *sim, bool (*goal)(struct sim_end *end), u32 ms, const char *what)
{
	u64 until = sim->now + ms;

	while (!goal(sim->holders[0]) || !goal(sim->holders[1]))
		if (!sim_step(sim, until))
			return sim_fail(sim, "%s within %u ms", what, ms);
}

/* A former holder's datagrams must not wait either, if it knows a way to the peer's holder. */
static bool drained(struct sim_end *end)
{
	const struct sim_end *former = sim_twin(end);

	if (end->sim->roaming && former->ledger.waiting && !former->known->state.paths.vacated)
		return false;
	return !end->ledger.waiting && !end->state.tx.stalls.any;
}

static bool on_preferred(struct sim_end *end)
{
	struct rdsib_native_path *active = rdsib_native_active(&end->state);

	return active && active->base.preferred && sim_far_side(sim_side_of(active))->live;
}

static bool has_standby(struct sim_end *end)
{
	struct rdsib_native_path *path;

	rdsib_for_each_native(path, &end->state)
		if (path->base.phase == RDSIB_UP && !path->base.preferred &&
		    !sim_side_of(path)->cut && !sim_far_side(sim_side_of(path))->cut &&
		    sim_far_side(sim_side_of(path))->live)
			return on_preferred(end);
	return false;
}

static bool side_at_rest(struct sim_side *side)
{
	const struct sim_pipe *data = &side->pipes[RDSIB_EP_DATA];

	return side->path.base.phase == RDSIB_UP && !side->path.base.lane && !side->cut &&
	       sim_far_side(side)->live && !side->path.warm_until && !side->path.busy_until &&
	       !data->posted.large && !data->filled && !side->pipes[RDSIB_EP_CONTROL].filled;
}

static bool at_rest(struct sim_end *end)
{
	struct rdsib_native_path *path;
	u32 count = 0;

	if (!on_preferred(end) || rdsib_tx_pending(&end->state.tx))
		return false;
	rdsib_for_each_native(path, &end->state) {
		if (!side_at_rest(sim_side_of(path)))
			return false;
		count++;
	}
	return count == RDSIB_RESTING_PATHS && !end->state.rx.early_bytes;
}

static bool disconnected(struct sim_end *end)
{
	return list_empty(&end->state.paths.list);
}

/* One link that works must be enough, unless a new holder has to be found. */
static void recover(struct sim *sim)
{
	u32 i;

	sim_heal(sim);
	for (i = 0; i < 2 && sim->roaming; i++)
		sim_give_address(sim->holders[i]);
	for (i = 0; i < sim->nr_links && sim->moved; i++)
		sim_set_link(sim, i, false);
	sim_set_link(sim, sim_below(sim, sim->nr_links), false);
	sim->timing.idle = NEVER_IDLE_MS;
	/* That deadline would hide a missing resend. Only a stuck blind lane may need it. */
	if (!sim->blind)
		sim->timing.progress = NEVER_IDLE_MS;
	expect(sim, drained, PROGRESS_MS, "datagrams did not arrive or stalls did not end");

	for (i = 0; i < sim->nr_links; i++)
		sim_set_link(sim, i, false);
	for (i = 0; i < 2; i++) {
		sim_send(sim->holders[i], sim_below(sim, SIM_PORTS), 1);
		sim_end_flush(sim->holders[i]);
	}
	expect(sim, drained, PROGRESS_MS, "a healed session carried nothing");
	expect(sim, on_preferred, SETTLE_MS, "traffic did not return to the preferred path");
}

/* With no neighbour update to help, and while the former holder goes on sending. */
static void hand_over(struct sim *sim, struct sim_end *from)
{
	struct sim_end *to = sim_twin(from), *peer = sim->holders[!from->index];
	const struct sim_fate *fate = &peer->ledger.fates[peer->ledger.count];
	u64 until;

	expect(sim, has_standby, SETTLE_MS, "no standby was made");
	until = sim->now + HAND_OVER_MS;
	sim_give_address(to);
	sim_pass_time(sim, sim_below(sim, HAND_OVER_MS));
	sim_send(from, 0, 1);
	sim_end_flush(from);
	sim_pass_time(sim, until - sim->now);
	sim_send(peer, 0, 1);
	sim_end_flush(peer);
	expect(sim, drained, PROGRESS_MS, "datagrams waited after a move");
	if (fate->delivered != to)
		sim_fail(sim, "a datagram did not reach the holder of its address");
}

static void fall_silent(struct sim *sim)
{
	/* In one interval: on each link, a probe from each end, its answer, and credits. */
	u32 allowed = 6 * sim->nr_links, sent = 0, type;

	expect(sim, at_rest, SETTLE_MS, "paths did not settle and give back large buffers");
	memset(sim->frames, 0, sizeof(sim->frames));
	sim->dials = 0;
	sim_pass_time(sim, timing.heartbeat);
	for (type = 0; type < ARRAY_SIZE(sim->frames); type++) {
		if (type == RDSIB_T_PROBE || type == RDSIB_T_ANSWER || type == RDSIB_T_CREDIT)
			sent += sim->frames[type];
		else if (sim->frames[type])
			sim_fail(sim, "an idle end sent a frame of type %u", type);
	}
	if (sim->dials || sent > allowed)
		sim_fail(sim, "idle ends dialed %u times and sent %u frames", sim->dials, sent);

	sim->timing.idle = timing.heartbeat;
	expect(sim, disconnected, 3 * timing.heartbeat, "an idle session did not disconnect");
	sim_pass_time(sim, SETTLE_MS);
	if (sim->dials)
		sim_fail(sim, "an idle session connected again");
}

/* Afterwards @sim->failure says what went wrong, if anything. */
void sim_run(struct sim *sim, u32 seed)
{
	u32 i;

	sim_begin(sim, seed, seed % 4 == 0);
	storm(sim);
	recover(sim);
	for (i = 0; i < 2 && sim->roaming; i++)
		hand_over(sim, sim->holders[seed / 4 % 2]);
	if (!sim->roaming && (sim->bulky || sim_one_in(sim, 4)))
		fall_silent(sim);
	sim_finish(sim);
}
