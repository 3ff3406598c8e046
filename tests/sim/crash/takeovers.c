/* Heartbeats, and spells in which time passes in steps small enough for an early takeover. */
#include "state/base/must.h"
#include "state/base/text.h"
#include "tests/sim/crash/world.h"

enum {
    STEP_US = 20000,
    TAKEOVER_MAX_MS = 1500,
};

/* Which instances do what during a spell, as masks. */
struct spell {
    int64_t duration_ms;
    unsigned stuck;  /* their shards take no turn */
    unsigned silent; /* their heartbeats do not arrive */
    unsigned deaf;   /* their reads of heartbeats get no answer */
};

static struct worker *worker_of(const struct client *client, uint32_t shard) {
    return &((struct world *)client->sim)->workers[client->instance][shard];
}

static uint32_t held_count(const struct worker *first) {
    uint32_t count = 0;
    for (uint32_t shard = 0; shard < SHARDS_MAX; shard++) {
        count += first[shard].shard != NULL && first[shard].hold != LOG_HOLD_NONE;
    }
    return count;
}

static void hold(struct log_heartbeats *heartbeats, uint32_t shard, enum log_hold wanted,
                 int64_t journal_offset) {
    (void)journal_offset;
    struct worker *worker = worker_of(CLIENT_OF(heartbeats), shard);
    worker->client->sim->result->events[EVENT_early_takeover] +=
        wanted == LOG_HOLD_EARLY && worker->hold == LOG_HOLD_NONE;
    worker->hold = wanted;
}

static uint32_t read_heartbeat(struct log_heartbeats *heartbeats, uint32_t shard,
                               struct log_heartbeat *heartbeat) {
    *heartbeat = worker_of(CLIENT_OF(heartbeats), shard)->heard;
    return held_count(worker_of(CLIENT_OF(heartbeats), 0));
}

void takeovers_connect(struct worker *worker) {
    worker->client->heartbeats = (struct log_heartbeats){hold, read_heartbeat};
    worker->hold = LOG_HOLD_NONE;
    worker->heard = (struct log_heartbeat){0};
}

static void exchange_heartbeats(struct world *world, size_t instance, uint32_t shard,
                                struct spell spell) {
    struct worker *worker = &world->workers[instance][shard];
    struct log_heartbeat *stored = &world->heartbeats[shard];
    if (worker->hold != LOG_HOLD_NONE && (spell.silent >> instance & 1) == 0) {
        text_copy(stored->owner, sizeof stored->owner, worker->name);
        stored->number++;
        stored->hold = worker->hold;
        stored->shard_count = held_count(world->workers[instance]);
    } else if (worker->hold == LOG_HOLD_NONE && (spell.deaf >> instance & 1) == 0) {
        worker->heard = *stored;
        worker->heard.read_us = world->sim.now_us;
    }
}

static void run_spell(struct world *world, struct spell spell) {
    int64_t end_us = world->sim.now_us + spell.duration_ms * 1000;
    while (world->sim.now_us < end_us && !sim_violated(&world->sim)) {
        world->sim.now_us += STEP_US;
        sim_coordinate(&world->sim);
        for (size_t instance = 0; instance < world->instance_count; instance++) {
            for (uint32_t shard = 0; shard < world->deployment.topology.shard_count; shard++) {
                const struct worker *worker = &world->workers[instance][shard];
                if (worker->shard != NULL && !worker->stepping) {
                    exchange_heartbeats(world, instance, shard, spell);
                }
                if ((spell.stuck >> instance & 1) == 0) {
                    workers_step(world, instance, shard);
                }
            }
        }
    }
}

/* The silent instance may well be working, and be fenced in the middle of a batch. */
void takeovers_disturb(struct world *world) {
    if (world->instance_count == 1 || !sim_fault(&world->sim, EVENT_silent_instance, 60)) {
        return;
    }
    unsigned one = 1U << sim_pick(&world->sim, world->instance_count);
    run_spell(world, (struct spell){.duration_ms = 500});
    run_spell(world, (struct spell){700, sim_pick(&world->sim, 2) == 0 ? one : 0, one, 0});
    gateways_send(world);
    run_spell(world, (struct spell){700, one, one, 0});
}

static struct shard_view view_of(struct world *world, size_t instance, uint32_t shard) {
    struct shard_view view = {0};
    if (world->workers[instance][shard].shard != NULL) {
        shard_view(world->workers[instance][shard].shard, &view);
    }
    return view;
}

static unsigned owners_of(struct world *world, uint32_t shard) {
    unsigned owners = 0;
    for (size_t instance = 0; instance < world->instance_count; instance++) {
        owners |= (unsigned)(view_of(world, instance, shard).role == SHARD_OWNER) << instance;
    }
    return owners;
}

static void expect_no_claim(struct world *world, struct spell spell, const char *occasion) {
    uint64_t epochs = 0;
    for (size_t i = 0; i < COUNT_OF(world->sim.broker.writers); i++) {
        epochs -= world->sim.broker.writers[i].epoch;
    }
    run_spell(world, spell);
    for (size_t i = 0; i < COUNT_OF(world->sim.broker.writers); i++) {
        epochs += world->sim.broker.writers[i].epoch;
    }
    if (epochs != 0) {
        sim_violation(&world->sim, "a needless claim %s", occasion);
    }
}

/* The election still names the first owner, which takes back no more than its share. */
static void drill_waking(struct world *world, unsigned woken) {
    const unsigned all = ~0U;
    const unsigned others = ~woken;
    run_spell(world, (struct spell){.duration_ms = 2000, .deaf = woken});
    run_spell(world, (struct spell){.duration_ms = 3000});
    expect_no_claim(world, (struct spell){.duration_ms = 10000}, "after the owner woke");
    expect_no_claim(world, (struct spell){1500, others, all, all}, "from a stalled successor");
    expect_no_claim(world, (struct spell){1000, others, others, 0}, "from a returning successor");
    run_spell(world, (struct spell){.duration_ms = 500});
    if (world->deployment.topology.shard_count == 1 && (owners_of(world, 0) & woken) != 0) {
        sim_violation(&world->sim, "the owner that woke took its only shard back");
    }
}

/* Neither reads that keep stalling, nor a claim that fails, leave a shard with a dead successor. */
static void drill_dead_successor(struct world *world, unsigned assigned) {
    const unsigned all = ~0U;
    const unsigned others = ~assigned;
    const uint32_t shard_count = world->deployment.topology.shard_count;
    struct worker *workers = world->workers[__builtin_ctz(assigned)];
    for (uint32_t shard = 0; shard < shard_count; shard++) {
        workers[shard].client->fails_next_fence = (owners_of(world, shard) & assigned) == 0;
    }
    for (int second = 0; second < 6; second++) {
        run_spell(world, (struct spell){800, others, others, all});
        run_spell(world, (struct spell){200, others, others, others});
    }
    for (uint32_t shard = 0; shard < shard_count; shard++) {
        if (workers[shard].client->fails_next_fence || (owners_of(world, shard) & assigned) == 0) {
            sim_violation(&world->sim, "shard %u was left with a dead successor", shard);
        }
    }
}

void takeovers_drill(struct world *world) {
    const unsigned all = ~0U;
    run_spell(world, (struct spell){.duration_ms = 3000});
    const unsigned owner = owners_of(world, 0);
    expect_no_claim(world, (struct spell){.duration_ms = 5000}, "while no order comes");
    gateways_send(world);
    expect_no_claim(world, (struct spell){5000, owner, 0, 0}, "from a throttled owner");
    expect_no_claim(world, (struct spell){5000, owner, all, all}, "while the brokers stall");
    expect_no_claim(world, (struct spell){2000, owner, owner, 0}, "as the brokers come back");
    run_spell(world, (struct spell){.duration_ms = 2000});

    gateways_send(world);
    /* A new owner that searches for a record which the broker refuses is not one at every step. */
    unsigned owners[SHARDS_MAX] = {0};
    for (int ms = 0; ms < TAKEOVER_MAX_MS; ms += STEP_US / 1000) {
        run_spell(world, (struct spell){STEP_US / 1000, owner, owner, owner});
        for (uint32_t shard = 0; shard < world->deployment.topology.shard_count; shard++) {
            owners[shard] |= owners_of(world, shard);
        }
    }
    for (uint32_t shard = 0; shard < world->deployment.topology.shard_count; shard++) {
        if ((owners[shard] & ~owner) == 0) {
            sim_violation(&world->sim, "no early takeover of shard %u", shard);
        }
    }
    drill_waking(world, owner);
    drill_dead_successor(world, owner);
}
