/* The relations and indexes that plans call for, each made once. */
#include "logic/build.h"
#include "logic/plan.h"

#include <inttypes.h>

static relation *add_relation(context *ctx, schema *tables, const char *name, uint32_t arity) {
    relation *r = context_new(ctx, relation, 1);
    *r = (relation){.id = tables->relations->len, .arity = arity, .name = name};
    g_ptr_array_add(tables->relations, r);
    return r;
}

schema *new_schema(context *ctx, const program *prog) {
    schema *tables = context_new(ctx, schema, 1);
    *tables = (schema){.relations = context_list(ctx),
                       .indexes = context_list(ctx),
                       .by_key = context_map(ctx),
                       .constants = context_map(ctx)};
    FOR_EACH (predicate, p, prog->predicates) {
        add_relation(ctx, tables, p->name, p->arity);
    }
    FOR_EACH (constant, c, prog->constants) {
        g_hash_table_insert(tables->constants, (char *)c->name, c);
    }
    return tables;
}

term constant_named(const schema *tables, const char *name) {
    return (term){false, ((const constant *)g_hash_table_lookup(tables->constants, name))->id};
}

relation *find_relation(planner *p, const char *key, const char *name, uint32_t arity) {
    relation *r = g_hash_table_lookup(p->tables->by_key, key);
    if (!r) {
        r = add_relation(p->ctx, p->tables, name, arity);
        g_hash_table_insert(p->tables->by_key, (char *)key, r);
    }
    return r;
}

relation *domain_relation(planner *p) {
    return p->tables->domain = find_relation(p, "domain", "domain", 1);
}

const relation_index *find_index(planner *p, const relation *r, uint64_t columns) {
    const char *key = context_format(p->ctx, "index %u %" PRIu64, r->id, columns);
    relation_index *index = g_hash_table_lookup(p->tables->by_key, key);
    if (!index) {
        index = context_new(p->ctx, relation_index, 1);
        *index = (relation_index){p->tables->indexes->len, r, columns};
        g_ptr_array_add(p->tables->indexes, index);
        g_hash_table_insert(p->tables->by_key, (char *)key, index);
    }
    return index;
}
