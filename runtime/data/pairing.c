/* An example's queries are its label, or the entries at its position in the queries file, or those with its link.
 * Links come in any order, so all must be kept: in a hash table that lives in spills, and need not fit in memory. */
#include "data/pairing.h"

#include "base/names.h"

#include <string.h>

/* ---- The table of links ---- */

/* The slots are the only part that is read in no order, so they get more memory. */
enum { LINK_SLOT_PAGES = 4 * LRNN_FEW_PAGES, LEAST_LINK_SLOT_BITS = 9, LINK_ALIGNMENT = 8 };

#define NO_ENTRY UINT64_MAX

typedef struct {
    uint64_t place;                   /* of this record, which its name follows */
    uint64_t first_entry, last_entry; /* their places, or NO_ENTRY */
    uint32_t example_line;            /* 0 until an example has it */
    uint32_t length;                  /* of its name */
} link_record;

/* An entry's text runs from the full stop before it to its own, and the statement's offsets are in that text. */
typedef struct {
    uint64_t next; /* with the same link */
    lrnn_statement statement;
    size_t length;
    uint32_t order, line, column;
} entry_record;

/* A slot's home is given by the top bits of its hash, so a table is read and its double written nearly in order. */
typedef struct {
    uint32_t hash;   /* 0 if it is empty */
    uint32_t record; /* its place, over LINK_ALIGNMENT */
} link_slot;

static uint32_t hash_of_link(lrnn_text name) {
    uint64_t hash = 0;
    for (uint32_t i = 0; i < name.length; i++)
        hash = lrnn_mix(hash, (unsigned char)name.text[i]);
    return (uint32_t)(lrnn_mix(hash, name.length) >> 32) | 1;
}

static uint64_t home_of_link(uint32_t hash, uint32_t bits) {
    return (uint64_t)(hash >> (32 - bits)) * sizeof(link_slot);
}

/* A spill has no end, so probing never wraps round. */
static bool double_link_slots(lrnn_links *links) {
    lrnn_spill doubled = {.heap = links->slots.heap, .most_pages = links->slots.most_pages};
    bool is_going = true;
    links->slot_bits++;
    for (uint64_t from = 0; is_going && from < links->slots.size; from += sizeof(link_slot)) {
        link_slot slot, there;
        if (!(is_going = lrnn_spill_read(&slot, &links->slots, from, sizeof slot)) || !slot.hash)
            continue;
        uint64_t to = home_of_link(slot.hash, links->slot_bits);
        while ((is_going = lrnn_spill_read(&there, &doubled, to, sizeof there)) && there.hash)
            to += sizeof there;
        is_going = is_going && lrnn_spill_write(&doubled, to, &slot, sizeof slot);
    }
    lrnn_spill_free(&links->slots);
    links->slots = doubled;
    return is_going;
}

static uint64_t place_after_link(const link_record *link) {
    return (link->place + sizeof *link + link->length + LINK_ALIGNMENT - 1) / LINK_ALIGNMENT * LINK_ALIGNMENT;
}

/* Reads the link at `*place`, and its name into `name`, and moves on. The first is at 0. False after the last. */
static bool next_link(link_record *link, lrnn_links *links, uint64_t *place) {
    if (*place >= links->records.size || !lrnn_spill_read(link, &links->records, *place, sizeof *link) ||
        !LRNN_RESERVE(links->records.heap, links->name, link->length) ||
        !lrnn_spill_read(links->name.items, &links->records, *place + sizeof *link, link->length))
        return false;
    *place = place_after_link(link);
    return true;
}

static bool is_link_at(link_record *link, lrnn_links *links, uint64_t place, lrnn_text name) {
    if (!next_link(link, links, &place) || link->length != name.length ||
        memcmp(links->name.items, name.text, name.length) != 0)
        return false;
    links->expected = place;
    return true;
}

static bool save_link(lrnn_links *links, const link_record *link) {
    return lrnn_spill_write(&links->records, link->place, link, sizeof *link);
}

static bool add_link(link_record *link, lrnn_links *links, lrnn_text name, uint32_t hash, uint64_t slot_place) {
    const uint64_t number = (links->records.size + LINK_ALIGNMENT - 1) / LINK_ALIGNMENT;
    if (number > UINT32_MAX)
        return lrnn_fail(&links->records.heap->error, LRNN_NO_MEMORY, "the links take more than 32 GiB");
    *link = (link_record){number * LINK_ALIGNMENT, NO_ENTRY, NO_ENTRY, 0, name.length};
    if (!lrnn_spill_write(&links->slots, slot_place, &(link_slot){hash, (uint32_t)number}, sizeof(link_slot)))
        return false;
    if (!save_link(links, link) || !lrnn_spill_append(&links->records, name.text, name.length))
        return false;
    return ++links->count < 1u << (links->slot_bits - 1) || double_link_slots(links);
}

/* Adds the link if it is new. */
static bool find_link(link_record *link, lrnn_links *links, lrnn_text name) {
    if (is_link_at(link, links, links->expected, name)) /* most often the examples are in the order of their queries */
        return true;
    const uint32_t hash = hash_of_link(name);
    link_slot slot;
    for (uint64_t at = home_of_link(hash, links->slot_bits);
         links->slots.heap->error.status == LRNN_OK && lrnn_spill_read(&slot, &links->slots, at, sizeof slot);
         at += sizeof slot) {
        if (!slot.hash)
            return add_link(link, links, name, hash, at);
        if (slot.hash == hash && is_link_at(link, links, (uint64_t)slot.record * LINK_ALIGNMENT, name))
            return true;
    }
    return false;
}

/* Saves the link too. */
static bool add_entry(lrnn_links *links, link_record *link, const entry_record *entry, const char *text) {
    const uint64_t place = links->entries.size, before = link->last_entry;
    link->first_entry = before == NO_ENTRY ? place : link->first_entry;
    link->last_entry = place;
    return (before == NO_ENTRY ||
            lrnn_spill_write(&links->entries, before + offsetof(entry_record, next), &place, sizeof place)) &&
           lrnn_spill_append(&links->entries, entry, sizeof *entry) &&
           lrnn_spill_append(&links->entries, text, entry->length) && save_link(links, link);
}

/* Appends the entry's text to `texts`, which lives on `heap`, and after it a zero. */
static bool read_entry(entry_record *entry, lrnn_chunk *texts, lrnn_heap *heap, lrnn_links *links, uint64_t place) {
    if (!lrnn_spill_read(entry, &links->entries, place, sizeof *entry) ||
        !lrnn_reserve_text(heap, texts, entry->length) ||
        !lrnn_spill_read(texts->text + texts->length, &links->entries, place + sizeof *entry, entry->length))
        return false;
    texts->length += entry->length;
    texts->text[texts->length++] = '\0';
    return true;
}

/* ---- The queries file ---- */

static bool pairing_is_sound(const lrnn_pairing *pairing) {
    return pairing->heap->error.status == LRNN_OK;
}

static bool find_spelt_link(link_record *link, lrnn_pairing *pairing, const lrnn_chunk *chunk, const lrnn_atom *atom) {
    lrnn_heap *heap = pairing->heap;
    if (atom->has_variables)
        lrnn_fail_at(heap, chunk, atom->start, "a link cannot hold a variable; a rule belongs in the template");
    return pairing_is_sound(pairing) && lrnn_spell_read_atom(heap, &pairing->spelling, atom) &&
           find_link(link, &pairing->links, (lrnn_text){pairing->spelling.items, pairing->spelling.count});
}

static bool count_entry(lrnn_pairing *pairing, const lrnn_chunk *queries, uint32_t index) {
    const lrnn_statement *entry = &queries->statements.items[index];
    const bool has_links = pairing->way == LRNN_BY_LINKS;
    pairing->entry_count++;
    return lrnn_has_neck(entry) == has_links ||
           lrnn_fail_at(pairing->heap, queries, queries->text + entry->neck,
                        "either all queries follow a link and ':-', or none do; the first %s",
                        has_links ? "does" : "does not");
}

/* A number before the link is an importance, which has no effect. */
static bool link_entry(lrnn_pairing *pairing, lrnn_chunk *view, const lrnn_chunk *queries, uint32_t index) {
    const lrnn_statement statement = lrnn_view_statement(view, queries, index);
    const entry_record entry = {NO_ENTRY, statement, view->length, queries->first + index, view->line, view->column};
    link_record link;
    lrnn_read_head(pairing->reader, queries, &queries->statements.items[index]);
    const lrnn_atom *atom = lrnn_next_atom(pairing->reader);
    if (!atom || !find_spelt_link(&link, pairing, queries, atom) ||
        !add_entry(&pairing->links, &link, &entry, view->text))
        return false;
    if ((atom = lrnn_next_atom(pairing->reader)))
        lrnn_fail_at(pairing->heap, queries, atom->start, "only one link may stand before ':-' in a queries file");
    return pairing_is_sound(pairing);
}

/* Counts those that are left, and keeps those that have links. */
static bool read_all_entries(lrnn_pairing *pairing) {
    lrnn_chunk queries = {0};
    while (pairing_is_sound(pairing) && lrnn_next_chunk(&queries, pairing->heap, &pairing->queries, 1) &&
           queries.statements.count > 0) {
        lrnn_chunk view = queries;
        for (uint32_t i = 0; i < queries.statements.count; i++)
            if (!count_entry(pairing, &queries, i) ||
                (pairing->way == LRNN_BY_LINKS && !link_entry(pairing, &view, &queries, i)))
                break;
    }
    lrnn_chunk_free(pairing->heap, &queries);
    return pairing_is_sound(pairing);
}

/* Copies the next entry to `last_entry`, if there is one, and leaves it to be read. */
static bool peek_at_entry(lrnn_pairing *pairing) {
    lrnn_chunk next = {0};
    if (lrnn_next_statements(&next, pairing->heap, &pairing->queries, 1, 1) && next.statements.count > 0 &&
        lrnn_put_back(&pairing->queries, &next)) {
        const lrnn_chunk before = pairing->last_entry;
        pairing->last_entry = next;
        next = before;
    }
    lrnn_chunk_free(pairing->heap, &next);
    return pairing_is_sound(pairing);
}

/* Reading moves `text` on, unless that is NULL and the path is opened. */
static bool open_text_or_path(lrnn_source *source, lrnn_error *error, const char **text, const char *path) {
    *source = lrnn_text_source(text, path);
    return *text || lrnn_open_source(source, error, path);
}

static bool open_entries(lrnn_pairing *pairing, const char *path) {
    lrnn_source *source = &pairing->queries.source;
    if (!open_text_or_path(source, &pairing->heap->error, &pairing->queries_text, path) || !peek_at_entry(pairing))
        return false;
    if (pairing->last_entry.statements.count == 0)
        return lrnn_fail(&pairing->heap->error, LRNN_BAD_INPUT, "%s holds no queries", source->name);
    pairing->way = lrnn_has_neck(pairing->last_entry.statements.items) ? LRNN_BY_LINKS : LRNN_BY_POSITION;
    return pairing->way == LRNN_BY_POSITION || read_all_entries(pairing);
}

bool lrnn_open_pairing(lrnn_pairing *pairing, lrnn_heap *heap, const lrnn_data_files *files, bool spills) {
    const lrnn_spill empty = {.heap = heap, .most_pages = spills ? LRNN_FEW_PAGES : 0};
    const lrnn_links links = {.slots = {.heap = heap, .most_pages = spills ? LINK_SLOT_PAGES : 0},
                              .records = empty,
                              .entries = empty,
                              .slot_bits = LEAST_LINK_SLOT_BITS};
    *pairing = (lrnn_pairing){.heap = heap,
                              .examples.heap = heap,
                              .queries.heap = heap,
                              .text = files->examples_text,
                              .queries_text = files->queries_text,
                              .links = links,
                              .reader = lrnn_reader_new(heap)};
    if (files->queries && strcmp(files->examples, "-") == 0 && strcmp(files->queries, "-") == 0)
        return lrnn_fail(&heap->error, LRNN_BAD_INPUT, "standard input cannot be both the examples and the queries");
    if (!pairing->reader ||
        !open_text_or_path(&pairing->examples.source, &heap->error, &pairing->text, files->examples))
        return false;
    return !files->queries || open_entries(pairing, files->queries);
}

void lrnn_close_pairing(lrnn_pairing *pairing) {
    lrnn_close_source(&pairing->examples.source);
    lrnn_close_source(&pairing->queries.source);
    lrnn_stream_free(&pairing->examples);
    lrnn_stream_free(&pairing->queries);
    lrnn_chunk_free(pairing->heap, &pairing->last_entry);
    lrnn_spill_free(&pairing->links.slots);
    lrnn_spill_free(&pairing->links.records);
    lrnn_spill_free(&pairing->links.entries);
    LRNN_FREE(pairing->heap, pairing->links.name);
    LRNN_FREE(pairing->heap, pairing->spelling);
    lrnn_reader_free(pairing->reader);
}

/* ---- The examples ---- */

void lrnn_paired_chunk_free(lrnn_heap *heap, lrnn_paired_chunk *paired) {
    lrnn_chunk_free(heap, &paired->chunk);
    lrnn_chunk_free(heap, &paired->queries);
    LRNN_FREE(heap, paired->views);
    LRNN_FREE(heap, paired->entries);
    LRNN_FREE(heap, paired->ends);
}

/* A fault among the facts, such as the variables of a rule, says more than `cause` and is reported instead. */
static bool refuse_example(lrnn_pairing *pairing, const lrnn_chunk *chunk, const lrnn_statement *example, size_t at,
                           const char *cause) {
    lrnn_read_body(pairing->reader, chunk, example);
    return lrnn_skip_facts(pairing->reader) && lrnn_fail_at(pairing->heap, chunk, chunk->text + at, "%s", cause);
}

static const char *pairing_fault(const lrnn_pairing *pairing, bool has_neck) {
    if (pairing->way == LRNN_BY_LINKS)
        return has_neck ? NULL : "the queries have links, so this example needs one too, as in 'g(1) :- facts.'";
    if (pairing->way != LRNN_BY_LABELS)
        return !has_neck ? NULL
                         : "this example has a label, and there is a queries file without links: leave out the "
                           "labels or that file, or start each of its lines with a link";
    if (has_neck || pairing->needs_no_queries)
        return NULL;
    return pairing->example_count > 0
               ? "this example has no label, though those before it have"
               : "there are no queries: name a queries file too, or label each example, as in '1 q :- facts.'";
}

/* A view gets its text once the texts have stopped moving. */
static bool take_linked_entries(lrnn_paired_chunk *paired, lrnn_heap *heap, lrnn_pairing *pairing, uint64_t place) {
    for (entry_record entry; place != NO_ENTRY; place = entry.next) {
        if (!read_entry(&entry, &paired->queries, heap, &pairing->links, place))
            return false;
        const lrnn_chunk view = {
            .name = pairing->queries.source.name, .length = entry.length, .line = entry.line, .column = entry.column};
        if (!LRNN_PUSH(heap, paired->views, view) || !LRNN_PUSH(heap, paired->queries.statements, entry.statement) ||
            !LRNN_PUSH(heap, paired->entries, entry.order))
            return false;
    }
    return true;
}

static bool follow_links(lrnn_paired_chunk *paired, lrnn_heap *heap, lrnn_pairing *pairing,
                         const lrnn_statement *example) {
    const lrnn_chunk *chunk = &paired->chunk;
    lrnn_read_head(pairing->reader, chunk, example);
    for (const lrnn_atom *atom; (atom = lrnn_next_atom(pairing->reader));) {
        if (atom->value || atom->has_variables)
            return refuse_example(pairing, chunk, example, (size_t)(atom->start - chunk->text),
                                  "with a queries file, a label is a link, which has no value and no variables");
        link_record link;
        if (!find_spelt_link(&link, pairing, chunk, atom))
            return false;
        const lrnn_text name = {pairing->spelling.items, pairing->spelling.count};
        if (link.example_line)
            return lrnn_fail_at(pairing->heap, chunk, atom->start, "the example on line %u has the link %.*s too",
                                link.example_line, lrnn_shown(name), name.text);
        link.example_line = example->line;
        if (!save_link(&pairing->links, &link) || !take_linked_entries(paired, heap, pairing, link.first_entry))
            return false;
    }
    return pairing_is_sound(pairing);
}

static bool take_next_entries(lrnn_paired_chunk *paired, lrnn_heap *heap, lrnn_pairing *pairing, uint32_t most) {
    const lrnn_chunk *queries = &paired->queries;
    for (uint32_t at = paired->entries.count; at < queries->statements.count && most > 0; at++, most--)
        if (!count_entry(pairing, queries, at) || !LRNN_PUSH(heap, paired->entries, queries->first + at))
            return false;
    return true;
}

static bool pair_example(lrnn_paired_chunk *paired, lrnn_heap *heap, lrnn_pairing *pairing,
                         const lrnn_statement *example) {
    const char *fault = pairing_fault(pairing, lrnn_has_neck(example));
    if (fault)
        return refuse_example(pairing, &paired->chunk, example, example->neck, fault);
    bool is_paired;
    if (pairing->way == LRNN_BY_LABELS)
        is_paired = LRNN_PUSH(heap, paired->entries, pairing->example_count);
    else if (pairing->way == LRNN_BY_LINKS)
        is_paired = follow_links(paired, heap, pairing, example);
    else
        is_paired = take_next_entries(paired, heap, pairing, pairing->way == LRNN_ALL_ON_ONE ? UINT32_MAX : 1);
    if (!is_paired)
        return false;
    pairing->example_count++;
    return LRNN_PUSH(heap, paired->ends, paired->entries.count);
}

/* Only a later read can show that an entry was the last, and by then its chunk is gone. */
static bool keep_last_entry(lrnn_pairing *pairing, const lrnn_chunk *queries) {
    lrnn_chunk view = *queries;
    pairing->last_entry.statements.items[0] = lrnn_view_statement(&view, queries, queries->statements.count - 1);
    return lrnn_copy_text(&pairing->last_entry, pairing->heap, &view);
}

static bool read_entries_in_step(lrnn_paired_chunk *paired, lrnn_heap *heap, lrnn_pairing *pairing) {
    const uint32_t count = pairing->way == LRNN_ALL_ON_ONE ? UINT32_MAX : paired->chunk.statements.count;
    if (pairing->way == LRNN_BY_LABELS || pairing->way == LRNN_BY_LINKS || paired->chunk.statements.count == 0)
        return true;
    return lrnn_next_statements(&paired->queries, heap, &pairing->queries, count, count) &&
           (paired->queries.statements.count == 0 || keep_last_entry(pairing, &paired->queries));
}

static bool read_examples(lrnn_chunk *chunk, lrnn_heap *heap, lrnn_pairing *pairing) {
    const bool may_be_one = pairing->example_count == 0 && pairing->way == LRNN_BY_POSITION;
    const bool may_be_empty = pairing->example_count == 0 && (may_be_one || pairing->needs_no_queries);
    if (!lrnn_next_chunk(chunk, heap, &pairing->examples, may_be_one ? 2 : 1))
        return false;
    if (may_be_one && chunk->statements.count < 2)
        pairing->way = LRNN_ALL_ON_ONE;
    if (!may_be_empty || chunk->statements.count > 0)
        return true;
    /* An empty file is one example without facts. */
    memcpy(chunk->text, ".", sizeof ".");
    chunk->length = 1;
    return LRNN_PUSH(heap, chunk->statements, (lrnn_statement){.line = 1});
}

void lrnn_next_examples(lrnn_paired_chunk *paired, lrnn_heap *heap, lrnn_pairing *pairing) {
    paired->has_labels = pairing->way == LRNN_BY_LABELS;
    paired->entries.count = paired->ends.count = paired->views.count = paired->queries.statements.count = 0;
    paired->queries.length = 0;
    if (pairing_is_sound(pairing) && read_examples(&paired->chunk, heap, pairing) &&
        read_entries_in_step(paired, heap, pairing))
        for (uint32_t i = 0; i < paired->chunk.statements.count; i++)
            if (!pair_example(paired, heap, pairing, &paired->chunk.statements.items[i]))
                break;
    for (size_t i = 0, start = 0; i < paired->views.count; start += paired->views.items[i++].length + 1)
        paired->views.items[i].text = paired->queries.text + start;
    if (heap != pairing->heap && heap->error.status != LRNN_OK) {
        lrnn_pass_error(&pairing->heap->error, &heap->error);
        heap->error.status = LRNN_OK;
    }
}

/* ---- The end ---- */

static bool check_positions(lrnn_pairing *pairing) {
    const lrnn_chunk *entry = &pairing->last_entry;
    if (!peek_at_entry(pairing) || !read_all_entries(pairing))
        return false;
    return pairing->example_count == pairing->entry_count ||
           lrnn_fail_at(pairing->heap, entry, entry->text + entry->statements.items->begin,
                        "queries go with examples by position, counting full stops, but this file has %u and %s "
                        "has %u; to make one example, separate its facts by commas",
                        pairing->entry_count, pairing->examples.source.name, pairing->example_count);
}

static bool refuse_unmatched_link(lrnn_pairing *pairing, const link_record *link) {
    const lrnn_text name = {pairing->links.name.items, link->length};
    lrnn_chunk text = {.name = pairing->queries.source.name};
    entry_record entry;
    if (read_entry(&entry, &text, pairing->heap, &pairing->links, link->first_entry)) {
        text.length = entry.length;
        text.line = entry.line;
        text.column = entry.column;
        lrnn_fail_at(pairing->heap, &text, text.text + entry.statement.begin, "no example in %s has the link %.*s",
                     pairing->examples.source.name, lrnn_shown(name), name.text);
    }
    lrnn_chunk_free(pairing->heap, &text);
    return false;
}

bool lrnn_check_pairing(lrnn_pairing *pairing) {
    if (pairing->way == LRNN_BY_LABELS && pairing->example_count == 0)
        return lrnn_fail(&pairing->heap->error, LRNN_BAD_INPUT, "%s is empty, and there is no queries file",
                         pairing->examples.source.name);
    if (pairing->way == LRNN_BY_POSITION)
        return check_positions(pairing);
    link_record link;
    for (uint64_t place = 0; next_link(&link, &pairing->links, &place);)
        if (!link.example_line)
            return refuse_unmatched_link(pairing, &link);
    return pairing_is_sound(pairing);
}

/* ---- Going through the atoms ---- */

const lrnn_chunk *lrnn_start_entry(lrnn_reader *reader, const lrnn_paired_chunk *paired, uint32_t entry) {
    if (paired->has_labels) {
        lrnn_read_head(reader, &paired->chunk, &paired->chunk.statements.items[entry]);
        return &paired->chunk;
    }
    const lrnn_chunk *text = paired->views.count ? &paired->views.items[entry] : &paired->queries;
    lrnn_read_body(reader, text, &paired->queries.statements.items[entry]);
    return text;
}

/* Queries that are not wanted are still read, so that their faults are found. */
static void visit_example(lrnn_pairing *pairing, const lrnn_paired_chunk *paired, uint32_t index, unsigned wanted,
                          lrnn_atom_visitor *visit, void *user) {
    const lrnn_chunk *chunk = &paired->chunk;
    lrnn_seen_atom seen = {.reader = pairing->reader, .file = chunk->name, .example = chunk->first + index};
    lrnn_read_body(seen.reader, chunk, &chunk->statements.items[index]);
    while (wanted & LRNN_FACTS && pairing_is_sound(pairing) && (seen.atom = lrnn_next_fact(seen.reader)))
        visit(user, &seen);
    seen.is_query = true;
    for (uint32_t entry = lrnn_first_entry(paired, index); entry < paired->ends.items[index]; entry++) {
        seen.file = lrnn_start_entry(seen.reader, paired, entry)->name;
        while (pairing_is_sound(pairing) && (seen.atom = lrnn_next_atom(seen.reader)))
            if (wanted & LRNN_QUERIES)
                visit(user, &seen);
    }
}

uint32_t lrnn_visit_atoms(lrnn_heap *heap, const lrnn_data_files *files, unsigned wanted, lrnn_atom_visitor *visit,
                          void *user) {
    lrnn_pairing pairing;
    lrnn_paired_chunk paired = {0};
    bool has_more = lrnn_open_pairing(&pairing, heap, files, false);
    pairing.needs_no_queries = !(wanted & LRNN_QUERIES);
    while (has_more) {
        lrnn_next_examples(&paired, heap, &pairing);
        for (uint32_t i = 0; i < paired.ends.count; i++)
            visit_example(&pairing, &paired, i, wanted, visit, user);
        has_more = paired.ends.count > 0;
    }
    if (pairing_is_sound(&pairing))
        lrnn_check_pairing(&pairing);
    lrnn_paired_chunk_free(heap, &paired);
    lrnn_close_pairing(&pairing);
    return pairing.example_count;
}
