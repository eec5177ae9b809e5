// SPDX-License-Identifier: GPL-2.0-only
/*
 * Chooses which candidate a session dials next, and when.
 *
 * A session wants its preferred path and one standby, and every candidate while it is busy. While
 * data waits for a peer that was heard recently, and no path works, an attempt and the back-off
 * after it take under a second together. That way the session finds a link that comes back without
 * any event. conn.c stretches the timeouts while the node is making many attempts.
 */
#include "path/candidate.h"

#define RECENT_MS		30000
#define URGENT_BACKOFF_MS	100	/* data waits, and the peer was heard recently */
#define NEEDED_BACKOFF_MS	500	/* data waits */
/* A path that has lasted this long shows that its candidate works. */
#define PROVEN_MS		2000
/* After an outage, wait for rdsib_pm_refresh(), which also ends this back-off. */
#define OUTAGE_BACKOFF_MS	500
/* While the peer lacks its address, we ask this often whether another node has it. */
#define VACATED_BACKOFF_MS	500
#define PATIENCE_MS		400
#define MAX_DOUBLINGS		3
/* How long a candidate waits so that a better one, or the peer, can dial first. */
#define DEFER_MS		200
/* How long an incoming attempt keeps us from making our own. */
#define YIELD_MS		500

struct rdsib_candidate *rdsib_candidate_find(struct rdsib_candidates *cands,
					     const struct rdsib_pair *pair)
{
	u32 i;

	for (i = 0; i < cands->count; i++)
		if (rdsib_pair_equal(&cands->cand[i].pair, pair))
			return &cands->cand[i];
	return NULL;
}

/*
 * Whether a path that joins @pair is a last resort. The peer may dial a pair that is no candidate
 * of ours, and that pair could be on the network that the administrator wants spared.
 */
bool rdsib_candidates_hold_back(struct rdsib_candidates *cands, const struct rdsib_pair *pair)
{
	const struct rdsib_candidate *cand = rdsib_candidate_find(cands, pair);
	u32 i;

	if (cand)
		return cand->last_resort;
	for (i = 0; i < cands->count; i++)
		if (cands->cand[i].last_resort)
			return true;
	return false;
}

/* Records the end of @path in its candidate, which decides the next back-off. */
void rdsib_candidate_ended(struct rdsib_candidates *cands, const struct rdsib_path *path,
			   u8 jitter, u64 now)
{
	struct rdsib_candidate *cand = rdsib_candidate_find(cands, &path->pair);
	bool proven = path->was_up && now >= path->born + PROVEN_MS;

	if (path->lane) {
		if (cand && path->reason != RDSIB_R_UNUSED)
			cand->narrowed = now;
		return;
	}
	/*
	 * The peer's address may move to another node while the session is idle. Clear the back-off
	 * of the session's own pair, so that it is dialed first next time.
	 */
	if (path->reason == RDSIB_R_IDLE && (!path->by_peer || proven)) {
		cands->cand[0].failures = 0;
		cands->cand[0].failed = 0;
		if (cand == cands->cand)
			return;
	}
	/* An attempt that we dropped in order to make a better one is no failure. */
	if (!cand || !(path->dialed || path->was_up) ||
	    (path->reason == RDSIB_R_REPLACED && (path->was_up || !path->by_peer)))
		return;
	if (proven)
		cand->failures = 0;
	else if (cand->failures == U8_MAX)
		cand->failures -= 11;	/* keeps the cycles in rdsib_candidate_patience() going */
	else
		cand->failures++;
	if (path->reason == RDSIB_R_CONNECT_TIMEOUT && path->conn.progress >= RDSIB_EP_REQUESTED)
		cand->unheard = min(cand->unheard + 1, MAX_DOUBLINGS);
	else
		cand->unheard = 0;
	cand->reason = path->reason;
	cand->struck = (path->was_up || path->by_peer) && rdsib_reason_is_outage(path->reason);
	cand->greeted = path->listed && path->greeting && path->reason == RDSIB_R_DRAINED;
	cand->failed = now;
	cand->jitter = jitter;
}

/**
 * rdsib_paths_want_greeting() - test whether to use a drained device for a greeting
 * @paths: the session's paths
 * @now: the current time, from rdsib_now()
 *
 * A greeting is a path that only exchanges address lists and then closes.
 *
 * Context: The caller holds the session's lock.
 * Return: true if no path works, or if the peer has lost the session's remote address.
 */
bool rdsib_paths_want_greeting(const struct rdsib_paths *paths, u64 now)
{
	return !rdsib_paths_healthy(paths, now) || paths->peer_vacated;
}

/* Whether dialing @cand is how we find the next node that takes over the peer's address. */
static bool candidate_seeks(const struct rdsib_paths *paths, const struct rdsib_candidate *cand)
{
	return paths->peer_vacated && rdsib_pair_equal(&cand->pair, &paths->pair);
}

bool rdsib_paths_heard_recently(const struct rdsib_paths *paths, u64 now)
{
	return paths->heard && now < paths->heard + RECENT_MS;
}

/* The timeout for each step of dialing, in ms. Some attempts get longer, for a slow peer. */
u32 rdsib_candidate_patience(const struct rdsib_paths *paths, const struct rdsib_candidate *cand,
			     u64 now)
{
	/* A host that is there and does not answer may be far away, or slow. */
	if (!rdsib_paths_heard_recently(paths, now))
		return 3 * PATIENCE_MS << cand->unheard;
	/* Nothing waits for this path, and a node under load must get its standby too. */
	if (rdsib_paths_healthy(paths, now) && !candidate_seeks(paths, cand))
		return PATIENCE_MS << cand->failures % 4;
	return cand->failures % 3 == 2 ? 2 * PATIENCE_MS : PATIENCE_MS;
}

/* The back-off in ms. @most caps only the doubling, so a longer backoff_min still applies. */
static u32 candidate_backoff(const struct rdsib_candidate *cand, const struct rdsib_timing *timing,
			     u32 most)
{
	u32 first = READ_ONCE(timing->backoff_min), longest = READ_ONCE(timing->backoff_max);
	u32 delay;

	if (cand->reason == RDSIB_R_RACE)
		delay = RDSIB_RACE_BACKOFF_MS;
	else if (cand->struck)
		delay = OUTAGE_BACKOFF_MS;
	else if (cand->reason == RDSIB_R_VERSION || cand->reason == RDSIB_R_LIMIT ||
		 cand->greeted || rdsib_reason_is_violation(cand->reason))
		delay = longest;	/* asking again at once would change nothing */
	else if (cand->failures)
		delay = min3(longest, max(most, first),
			     first << min_t(u32, cand->failures - 1, 15));
	else
		delay = 0;
	return delay - delay * cand->jitter / 512;
}

/* Until when @path makes a new attempt over its addresses pointless. */
static u64 path_covers_until(const struct rdsib_path *path, u64 now)
{
	switch (path->phase) {
	case RDSIB_DOWN:
		/* The path is about to be removed, and its candidate's back-off set. */
		return path->dialed && !path->was_up ? RDSIB_NEVER : 0;
	case RDSIB_UP:
		return rdsib_path_healthy(path, now) ? RDSIB_NEVER : 0;
	default:
		return path->dialed ? RDSIB_NEVER : path->born + YIELD_MS;
	}
}

struct survey {
	u32 healthy;
	u32 standby_attempts;
	u32 sharing;	/* healthy paths and attempts that share a port with a better one */
	u64 preferred_attempt;
	u64 peers_standby;	/* until when to wait for the peer's attempts at a standby */
	bool up;
};

static struct survey survey_paths(struct rdsib_candidates *cands, const struct rdsib_paths *paths,
				  u64 now)
{
	const struct rdsib_path *path;
	struct survey survey = {};

	rdsib_for_each_path(path, paths) {
		const struct rdsib_candidate *cand = rdsib_candidate_find(cands, &path->pair);
		bool attempt = path->dialed && path->phase < RDSIB_UP;
		bool healthy = rdsib_path_healthy(path, now);

		survey.up |= path->phase == RDSIB_UP;
		if (path->lane)
			continue;
		survey.healthy += healthy;
		survey.sharing += (healthy || attempt) && (path->shares || (cand && cand->shares));
		if (!path->dialed && !path->preferred && path->phase != RDSIB_UP)
			survey.peers_standby = max(survey.peers_standby,
						   path_covers_until(path, now));
		if (!attempt)
			continue;
		if (path->preferred)
			survey.preferred_attempt = path->born;
		else
			survey.standby_attempts++;
	}
	return survey;
}

static u64 candidate_due(const struct rdsib_candidates *cands, const struct rdsib_candidate *cand,
			 const struct rdsib_paths *paths, const struct survey *survey, u32 most,
			 u64 now)
{
	u32 count = survey->healthy + survey->standby_attempts;
	bool standby = cand != cands->cand, seeks = candidate_seeks(paths, cand);
	bool usable = cand->usable || (cand->greets && rdsib_paths_want_greeting(paths, now));
	u32 pause = seeks ? VACATED_BACKOFF_MS : READ_ONCE(paths->timing->backoff_max);
	u64 due = cand->failed + candidate_backoff(cand, paths->timing, min(most, pause));
	const struct rdsib_path *path;

	/* A standby that shares an adapter port must not keep us from making one that does not. */
	if (!cand->shares)
		count -= survey->sharing;
	if (!usable || (standby && count >= RDSIB_RESTING_PATHS && !paths->width))
		return RDSIB_NEVER;
	rdsib_for_each_path(path, paths)
		if (!path->lane && rdsib_pair_equal(&path->pair, &cand->pair))
			due = max(due, path_covers_until(path, now));
	if (standby && survey->healthy && !paths->width)
		due = max(due, survey->peers_standby);
	/* While a path works, let the lower address dial first, which avoids a connect race. */
	if (survey->healthy && !rdsib_pair_leads(&cand->pair))
		due = max(due, max(cands->changed, cand->failed) + DEFER_MS);
	/* The peer will say when it is back, and may be in the middle of removing the device. */
	if (survey->healthy && cand->peer_down)
		due = max(due, max(cands->changed, cand->failed) + pause);
	if (standby && !survey->up && survey->preferred_attempt && !cands->cand[0].failures)
		due = max(due, survey->preferred_attempt + DEFER_MS);
	return due;
}

/**
 * rdsib_candidate_next() - choose the candidate to dial now
 * @cands: the candidates
 * @paths: the session's paths
 * @needed: a datagram or a sender is waiting
 * @now: the time
 *
 * Return: the candidate, or NULL after setting the agenda's deadline for the next one.
 */
struct rdsib_candidate *rdsib_candidate_next(struct rdsib_candidates *cands,
					     struct rdsib_paths *paths, bool needed, u64 now)
{
	bool recent = rdsib_paths_heard_recently(paths, now);
	struct survey survey = survey_paths(cands, paths, now);
	struct rdsib_candidate *cand, *next = NULL;
	u32 most = U32_MAX;
	u64 first = RDSIB_NEVER;

	if (!needed && !survey.up && (!recent || paths->parted))
		return NULL;
	if (needed && !survey.healthy)
		most = recent ? URGENT_BACKOFF_MS : NEEDED_BACKOFF_MS;

	/* Longest overdue first, so that a dead candidate cannot starve those behind it. */
	for (cand = cands->cand; cand < cands->cand + cands->count; cand++) {
		u64 due = candidate_due(cands, cand, paths, &survey, most, now);

		if (due < first) {
			first = due;
			next = cand;
		}
	}
	if (first <= now)
		return next;
	rdsib_agenda_wake_at(paths->agenda, first);
	return NULL;
}
