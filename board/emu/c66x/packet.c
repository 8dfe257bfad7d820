#include "board/emu/c66x/packet.h"

#include "board/emu/c66x/isa/decode.h"
#include "board/emu/c66x/memory/memory.h"

void c66x_stop_at_collision(struct c66x *core, uint32_t address, uint64_t registers)
{
    int index = __builtin_ctzll(registers);
    c66x_stop(core, address, "two writes land on %c%d in one cycle", 'a' + index / SIDE_REGISTERS,
              index % SIDE_REGISTERS);
}

static bool is_access(const struct op *op)
{
    return op->role == ROLE_LOAD || op->role == ROLE_STORE;
}

/* Why two operations cannot issue together, or NULL. */
static const char *conflict(const struct op *a, const struct op *b)
{
    if (a->is_update || b->is_update || a->unit == UNIT_NONE || b->unit == UNIT_NONE)
        return NULL;
    if (a->unit == b->unit)
        return "use the same unit";
    if (a->crossed && b->crossed && a->unit % 2 == b->unit % 2 && a->crossed != b->crossed)
        return "need the same cross path";
    if (is_access(a) && is_access(b) && (a->unaligned || b->unaligned))
        return "are two accesses, of which one is unaligned";
    if (is_access(a) && is_access(b) && a->data_side == b->data_side)
        return "need the same data path";
    return NULL;
}

static void check_conflicts(struct c66x *core, const struct op_list *list)
{
    for (int i = 0; i < list->count; i++)
        for (int j = 0; j < i; j++) {
            const char *reason = conflict(list->ops[j], list->ops[i]);
            if (reason)
                c66x_stop(core, list->ops[i]->address, "an illegal packet: `%s` and `%s` %s",
                          list->ops[j]->text, list->ops[i]->text, reason);
        }
}

static bool is_simple(const struct op *op)
{
    return !op->timing.split && !op->timing.busy;
}

static bool writes_at_once(const struct op *op)
{
    return op->writes && op->timing.delay == 0 && is_simple(op);
}

static void add_landing(struct c66x *core, struct schedule *schedule, const struct op *op)
{
    int i = 0;
    while (i < schedule->landing_count && schedule->landings[i].delay != op->timing.delay)
        i++;
    if (i == schedule->landing_count)
        schedule->landings[schedule->landing_count++].delay = op->timing.delay;
    if (schedule->landings[i].registers & op->writes)
        c66x_stop_at_collision(core, op->address, schedule->landings[i].registers & op->writes);
    schedule->landings[i].registers |= op->writes;
}

static void add_step(struct c66x *core, struct schedule *schedule, const struct op *op, bool direct)
{
    struct packet_step *step = &schedule->steps[schedule->step_count++];
    *step = (struct packet_step){op->run,
                                 op,
                                 .offset = op->result + (direct ? SLOTS * REGISTERS : 0),
                                 .delay = op->timing.delay,
                                 .wrap = direct ? 0 : SLOTS - 1,
                                 .plain = !op->predicate && is_simple(op)};
    if (!step->plain || !op->writes)
        return;
    if (writes_at_once(op)) {
        if (schedule->written & op->writes)
            c66x_stop_at_collision(core, op->address, schedule->written & op->writes);
        schedule->written |= op->writes;
    }
    if (!direct)
        add_landing(core, schedule, op);
}

static bool is_read_by_another(const struct op_list *list, int index)
{
    for (int i = 0; i < list->count; i++)
        if (i != index && list->ops[i]->reads & list->ops[index]->writes)
            return true;
    return false;
}

/* Each goes after those that read its register. Where they form a cycle, one result has to wait. */
static void add_single_cycle_steps(struct c66x *core, struct schedule *schedule,
                                   struct op_list *left)
{
    while (left->count) {
        int next = 0;
        while (next < left->count && is_read_by_another(left, next))
            next++;
        bool direct = next < left->count;
        next = direct ? next : 0;
        add_step(core, schedule, left->ops[next], direct);
        left->ops[next] = left->ops[--left->count];
    }
}

void c66x_schedule(struct c66x *core, const struct op_list *list, struct schedule *schedule)
{
    check_conflicts(core, list);
    *schedule = (struct schedule){.address = list->count ? list->ops[0]->address : 0};
    struct op_list single_cycle = {0};

    /* A load beside a store sees the old value. */
    for (int i = 0; i < list->count; i++)
        if (list->ops[i]->role == ROLE_LOAD)
            add_step(core, schedule, list->ops[i], false);
    for (int i = 0; i < list->count; i++) {
        const struct op *op = list->ops[i];
        schedule->crossed |= op->crossed;
        schedule->units |= (uint8_t)(1 << op->unit);
        if (writes_at_once(op))
            c66x_list_add(core, &single_cycle, op);
        else if (op->run && op->role != ROLE_LOAD)
            add_step(core, schedule, op, false);
    }
    add_single_cycle_steps(core, schedule, &single_cycle);
}

void c66x_list_add(struct c66x *core, struct op_list *list, const struct op *op)
{
    if (list->count == PACKET_OPS)
        c66x_stop(core, op->address, "an illegal packet: more instructions than units");
    list->ops[list->count++] = op;
}

static struct instruction *decode_at(struct c66x *core, uint32_t address, uint32_t from)
{
    const uint8_t *words =
        c66x_program_is_code(core->program, address)
            ? c66x_memory_raw(core, line_start(address, FETCH_BYTES), FETCH_BYTES)
            : NULL;
    if (!words)
        c66x_stop(core, from, "execution goes to 0x%08x, which is not code", address);
    struct instruction *instruction = c66x_allocate(core, sizeof *instruction);
    if (!c66x_decode(words, address, c66x_registers(core), instruction))
        c66x_stop(core, address, "0x%0*x is no known instruction", (int)instruction->size * 2,
                  instruction->bits);
    return instruction;
}

static void add_instruction(struct c66x *core, struct packet *packet,
                            const struct instruction *instruction)
{
    const struct op *op = instruction->ops;
    if (op->nops && packet->nops && op->role != ROLE_LOAD && op->nops != packet->nops)
        c66x_stop(core, op->address, "an illegal packet: two instructions ask for NOPs");
    packet->nops = MAX(packet->nops, op->nops);
    if (op->role == ROLE_SPLOOP || op->role == ROLE_SPLOOPD || op->role == ROLE_SPLOOPW)
        packet->sploop = op;
    packet->reloads |= op->reloads;
    if (op->role == ROLE_SPKERNEL)
        packet->spkernel = op;
    if (op->role == ROLE_SPMASK)
        packet->masked_units = (uint8_t)op->constant[0];
    for (int i = 0; i < instruction->op_count && op->run; i++)
        c66x_list_add(core, &packet->list, &instruction->ops[i]);
    packet->last_address = op->address;
    packet->next_address = instruction->next;
}

static struct packet *decode_packet(struct c66x *core, uint32_t address, uint32_t from)
{
    struct packet *packet = c66x_allocate(core, sizeof *packet);
    struct op *call = NULL;
    packet->address = packet->next_address = address;
    packet->account = &core->counts[c66x_program_symbol(core->program, address)];
    for (int count = 0, more = true; more; count++) {
        if (count == PACKET_INSTRUCTIONS)
            c66x_stop(core, address, "an illegal packet: more than eight instructions");
        struct instruction *instruction = decode_at(core, packet->next_address, from);
        add_instruction(core, packet, instruction);
        if (instruction->ops->role == ROLE_CALL)
            call = instruction->ops;
        more = instruction->parallel;
    }
    if (call)
        call->constant[1] = packet->next_address;
    c66x_schedule(core, &packet->list, &packet->schedule);
    return packet;
}

struct packet *c66x_packet_at(struct c66x *core, uint32_t address, uint32_t from)
{
    struct packet **bucket = &core->packets[address / 4 % PACKET_BUCKETS];
    for (struct packet *packet = *bucket; packet; packet = packet->same_bucket)
        if (packet->address == address)
            return packet;
    struct packet *packet = decode_packet(core, address, from);
    packet->same_bucket = *bucket;
    return *bucket = packet;
}
