/* Why a job's queued run may not start yet. */
#include "triggers.h"
#include "varroa/base/clock.h"
#include "varroa/base/text.h"

typedef enum {
    HOLD_NONE,
    HOLD_APPROVAL,
    HOLD_QUIET_PERIOD,
    HOLD_CONCURRENCY,
    HOLD_RATE_LIMIT,
} HoldKind;

typedef struct {
    HoldKind kind;
    int64_t until;      /* wall time, or 0 if no time ends it */
    const VrRun *ahead; /* the run whose turn comes first, if one does */
} Hold;

/* Whose turn it is, under each of the job's limits. */
typedef struct {
    int64_t now;
    const VrRun *alone, *next_limited;
} Turns;

/* After a restart, a run is admitted before it has its node back. */
static bool has_begun(const VrRun *run)
{
    return run->node || run->status.started_at;
}

static Hold own_hold(const VrRun *run, int64_t now)
{
    int64_t until = run->spec.not_before;
    if (run->status.awaits_approval)
        return (Hold){HOLD_APPROVAL};
    return now < until && !has_begun(run) ? (Hold){HOLD_QUIET_PERIOD, until} : (Hold){HOLD_NONE};
}

static bool is_limited(const json_t *limit, const VrRun *run)
{
    return limit && !has_begun(run) &&
           !(vr_json_bool(limit, "userBoost") && run->status.cause == VR_CAUSE_MANUAL);
}

static int64_t rate_allows_at(const VrJob *job)
{
    return vr_json_int(job->record, "startedAt") + vr_json_int(job->record, "properties.rateLimit.gapMs");
}

/* A run that waits for a person or a time keeps no other from its turn. */
static Turns turns_of(const VrJob *job)
{
    const json_t *limit = vr_json_at(job->record, "properties.rateLimit");
    bool runs_alone = vr_str_equal(vr_json_str(job->record, "properties.concurrency"), "wait");
    Turns turns = {vr_wall_ms()};
    for (const GList *entry = job->runs.tail; entry && (limit || runs_alone); entry = entry->prev) {
        const VrRun *run = entry->data;
        if (own_hold(run, turns.now).kind != HOLD_NONE)
            continue;
        if (is_limited(limit, run))
            turns.next_limited = run;
        if (is_limited(limit, run) && turns.now < rate_allows_at(job))
            continue;
        if (runs_alone && (has_begun(run) || !turns.alone || !has_begun(turns.alone)))
            turns.alone = run;
    }
    return turns;
}

static Hold hold_of(const VrRun *run, const Turns *turns)
{
    Hold own = own_hold(run, turns->now);
    bool limited =
        turns->next_limited && is_limited(vr_json_at(run->job->record, "properties.rateLimit"), run);
    if (own.kind != HOLD_NONE || has_begun(run))
        return own;
    if (limited && run != turns->next_limited)
        return (Hold){HOLD_RATE_LIMIT, .ahead = turns->next_limited};
    if (limited && turns->now < rate_allows_at(run->job))
        return (Hold){HOLD_RATE_LIMIT, rate_allows_at(run->job)};
    if (turns->alone && run != turns->alone)
        return (Hold){HOLD_CONCURRENCY, .ahead = turns->alone};
    return own;
}

void vr_job_review(VrJob *job)
{
    const Turns turns = turns_of(job);
    job->held_until = 0;
    for (const GList *entry = job->runs.head; entry; entry = entry->next) {
        VrRun *run = entry->data;
        Hold hold = hold_of(run, &turns);
        bool held = hold.kind != HOLD_NONE;
        job->tenant->changed |= run->demand.held && !held;
        run->demand.held = held;
        if (hold.until && (!job->held_until || hold.until < job->held_until))
            job->held_until = hold.until;
    }
    if (job->held_until)
        vr_schedules_wake_by(job->op, job->held_until);
}

static VrWaitReason explain_rate_limit(const VrRun *run, const Hold *hold)
{
    const json_t *limit = vr_json_at(run->job->record, "properties.rateLimit");
    g_autofree char *time = vr_time_format(hold->until);
    g_autofree char *turn =
        hold->ahead ? g_strdup_printf("#%" G_GINT64_FORMAT " goes first", hold->ahead->status.number)
                    : g_strconcat("the next may start at ", time, NULL);
    return (VrWaitReason){
        "RateLimit",
        g_strdup_printf("its job's rateLimitBuilds allows %" G_GINT64_FORMAT " each %s, and %s",
                        vr_json_int(limit, "count"), vr_json_text(limit, "period"), turn),
        g_strdup("wait; with userBoost: true in the Jenkinsfile, a run that a person starts does not")};
}

VrWaitReason vr_job_wait_reason(const VrRun *run)
{
    const Turns turns = turns_of(run->job);
    const Hold hold = hold_of(run, &turns);
    g_autofree char *time = vr_time_format(hold.until);
    switch (hold.kind) {
    case HOLD_APPROVAL:
        return (VrWaitReason){
            "Approval", g_strdup("it is a pull request from a fork, which a member of the team must approve"),
            g_strdup_printf("read the commit %s, which will run on the team's runners; then: "
                            "varroactl approve %s",
                            run->spec.trigger.commit ?: "", run->id)};
    case HOLD_QUIET_PERIOD:
        return (VrWaitReason){"QuietPeriod", g_strdup_printf("it is in its quiet period until %s", time),
                              g_strdup("wait; a run that a person starts has none")};
    case HOLD_RATE_LIMIT:
        return explain_rate_limit(run, &hold);
    case HOLD_CONCURRENCY:
        return (VrWaitReason){
            "Concurrency",
            g_strdup_printf("its job allows no concurrent builds, and #%" G_GINT64_FORMAT " has not finished",
                            hold.ahead->status.number),
            g_strdup_printf("wait, or see what that run is doing: varroactl why %s", hold.ahead->id)};
    case HOLD_NONE:
        break;
    }
    return (VrWaitReason){"Starting", g_strdup("its wait has just ended"), g_strdup("wait")};
}
