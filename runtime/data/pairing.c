#include "data/pairing.h"

#include "data/reader.h"

#include <string.h>

void lrnn_paired_chunk_free(lrnn_heap *heap, lrnn_paired_chunk *paired) {
    lrnn_chunk_free(heap, &paired->chunk);
    lrnn_chunk_free(heap, &paired->queries);
    LRNN_FREE(heap, paired->views);
    LRNN_FREE(heap, paired->entries);
    LRNN_FREE(heap, paired->ends);
}

static bool pairing_is_sound(const lrnn_pairing *pairing) {
    return pairing->heap->error.status == LRNN_OK;
}

/* ---- The queries file ---- */

static bool find_spelt_link(lrnn_link_record *link, lrnn_pairing *pairing, const lrnn_chunk *chunk,
                            const lrnn_atom *atom) {
    lrnn_heap *heap = pairing->heap;
    if (atom->has_variables)
        lrnn_fail_at(heap, chunk, atom->start, "a link cannot hold a variable; a rule belongs in the template");
    return pairing_is_sound(pairing) && lrnn_spell_read_atom(heap, &pairing->spelling, atom) &&
           lrnn_find_link(link, &pairing->links, (lrnn_text){pairing->spelling.items, pairing->spelling.count});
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
    const lrnn_entry_record entry = {LRNN_NO_ENTRY,          statement,  view->length,
                                     queries->first + index, view->line, view->column};
    lrnn_link_record link;
    lrnn_read_head(pairing->reader, queries, &queries->statements.items[index]);
    const lrnn_atom *atom = lrnn_next_atom(pairing->reader);
    if (!atom || !find_spelt_link(&link, pairing, queries, atom) ||
        !lrnn_add_entry(&pairing->links, &link, &entry, view->text))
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

bool lrnn_open_spilling_pairing(lrnn_pairing *pairing, lrnn_heap *heap, const lrnn_data_files *files, bool spills) {
    *pairing = (lrnn_pairing){.heap = heap,
                              .examples.heap = heap,
                              .queries.heap = heap,
                              .text = files->examples_text,
                              .queries_text = files->queries_text,
                              .links = lrnn_no_links(heap, spills),
                              .reader = lrnn_reader_new(heap)};
    if (files->queries && strcmp(files->examples, "-") == 0 && strcmp(files->queries, "-") == 0)
        return lrnn_fail(&heap->error, LRNN_BAD_INPUT, "standard input cannot be both the examples and the queries");
    return pairing->reader &&
           open_text_or_path(&pairing->examples.source, &heap->error, &pairing->text, files->examples) &&
           (!files->queries || open_entries(pairing, files->queries));
}

void lrnn_close_pairing(lrnn_pairing *pairing) {
    lrnn_close_source(&pairing->examples.source);
    lrnn_close_source(&pairing->queries.source);
    lrnn_stream_free(&pairing->examples);
    lrnn_stream_free(&pairing->queries);
    lrnn_chunk_free(pairing->heap, &pairing->last_entry);
    lrnn_links_free(&pairing->links);
    LRNN_FREE(pairing->heap, pairing->spelling);
    lrnn_reader_free(pairing->reader);
}

/* ---- The examples ---- */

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
    for (lrnn_entry_record entry; place != LRNN_NO_ENTRY; place = entry.next) {
        if (!lrnn_read_entry(&entry, &paired->queries, heap, &pairing->links, place))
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
        lrnn_link_record link;
        if (!find_spelt_link(&link, pairing, chunk, atom))
            return false;
        const lrnn_text name = {pairing->spelling.items, pairing->spelling.count};
        if (link.example_line)
            return lrnn_fail_at(pairing->heap, chunk, atom->start, "the example on line %u has the link %.*s too",
                                link.example_line, lrnn_shown(name), name.text);
        link.example_line = example->line;
        if (!lrnn_save_link(&pairing->links, &link) || !take_linked_entries(paired, heap, pairing, link.first_entry))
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
    if (!(pairing->way == LRNN_BY_LINKS
              ? follow_links(paired, heap, pairing, example)
              : take_next_entries(paired, heap, pairing, pairing->way == LRNN_ALL_ON_ONE ? UINT32_MAX : 1)))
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
    paired->number = pairing->chunk_count++;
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
        lrnn_fail(&pairing->heap->error, heap->error.status, "%s", heap->error.message);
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

static bool refuse_unmatched_link(lrnn_pairing *pairing, const lrnn_link_record *link) {
    const lrnn_text name = {pairing->links.name.items, link->length};
    lrnn_chunk text = {.name = pairing->queries.source.name};
    lrnn_entry_record entry;
    if (lrnn_read_entry(&entry, &text, pairing->heap, &pairing->links, link->first_entry)) {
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
    lrnn_link_record link;
    for (uint64_t place = 0; lrnn_next_link(&link, &pairing->links, &place);)
        if (!link.example_line)
            return refuse_unmatched_link(pairing, &link);
    return pairing_is_sound(pairing);
}
