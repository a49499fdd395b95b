#include "data/pairing.h"

#include "data/cursor.h"
#include "data/file.h"

#include <string.h>

void lrnn_paired_chunk_free(lrnn_heap *heap, lrnn_paired_chunk *paired) {
    lrnn_chunk_free(heap, &paired->chunk);
    LRNN_FREE(heap, paired->entries);
    LRNN_FREE(heap, paired->ends);
}

static bool pairing_is_sound(const lrnn_pairing *pairing) {
    return pairing->heap->error.status == LRNN_OK;
}

/* The number of the link that `atom` spells, or LRNN_NONE on failure. */
static uint32_t number_link(lrnn_pairing *pairing, const lrnn_chunk *chunk, const lrnn_atom *atom) {
    lrnn_heap *heap = pairing->heap;
    if (atom->has_variables)
        lrnn_fail_at(heap, chunk, atom->start, "a link cannot hold a variable; a rule belongs in the template");
    if (!pairing_is_sound(pairing) || !lrnn_spell_read_atom(heap, &pairing->spelling, atom))
        return LRNN_NONE;
    const uint32_t link = lrnn_names_add(heap, &pairing->link_names, pairing->spelling.items, pairing->spelling.count);
    if (link == pairing->links.count && !LRNN_PUSH(heap, pairing->links, (lrnn_pairing_link){LRNN_NONE, LRNN_NONE, 0}))
        return LRNN_NONE;
    return link;
}

/* A number before the link is an importance, which has no effect. */
static bool link_entry(lrnn_pairing *pairing, uint32_t entry) {
    const lrnn_chunk *queries = &pairing->queries;
    lrnn_read_head(pairing->reader, queries, &queries->statements.items[entry]);
    const lrnn_atom *atom = lrnn_next_atom(pairing->reader);
    const uint32_t number = atom ? number_link(pairing, queries, atom) : LRNN_NONE;
    if (number == LRNN_NONE || !LRNN_PUSH(pairing->heap, pairing->next_entry, LRNN_NONE))
        return false;
    lrnn_pairing_link *link = &pairing->links.items[number];
    *(link->last_entry == LRNN_NONE ? &link->first_entry : &pairing->next_entry.items[link->last_entry]) = entry;
    link->last_entry = entry;
    if ((atom = lrnn_next_atom(pairing->reader)))
        lrnn_fail_at(pairing->heap, queries, atom->start, "only one link may stand before ':-' in a queries file");
    return pairing_is_sound(pairing);
}

/* Reading moves `text` on, unless that is NULL and the path is opened. */
static bool open_text_or_path(lrnn_source *source, lrnn_error *error, const char **text, const char *path) {
    *source = lrnn_text_source(text, path);
    return *text || lrnn_open_source(source, error, path);
}

static bool read_entries(lrnn_pairing *pairing, const char *text, const char *path) {
    lrnn_heap *heap = pairing->heap;
    lrnn_chunk *queries = &pairing->queries;
    lrnn_stream stream = {.heap = heap};
    if (open_text_or_path(&stream.source, &heap->error, &text, path))
        lrnn_next_chunk(queries, heap, &stream, UINT32_MAX);
    lrnn_close_source(&stream.source);
    lrnn_stream_free(&stream);
    if (!pairing_is_sound(pairing))
        return false;
    if (queries->statements.count == 0)
        return lrnn_fail(&heap->error, LRNN_BAD_INPUT, "%s holds no queries", queries->name);
    const bool has_links = lrnn_has_neck(&queries->statements.items[0]);
    pairing->way = has_links ? LRNN_BY_LINKS : LRNN_BY_POSITION;
    for (uint32_t i = 0; i < queries->statements.count; i++) {
        const lrnn_statement *entry = &queries->statements.items[i];
        if (lrnn_has_neck(entry) != has_links)
            return lrnn_fail_at(heap, queries, queries->text + entry->neck,
                                "either all queries follow a link and ':-', or none do; the first %s",
                                has_links ? "does" : "does not");
        if (has_links && !link_entry(pairing, i))
            return false;
    }
    return true;
}

bool lrnn_open_pairing(lrnn_pairing *pairing, lrnn_heap *heap, const lrnn_data_files *files) {
    *pairing = (lrnn_pairing){
        .heap = heap, .examples.heap = heap, .text = files->examples_text, .reader = lrnn_reader_new(heap)};
    if (files->queries && strcmp(files->examples, "-") == 0 && strcmp(files->queries, "-") == 0)
        return lrnn_fail(&heap->error, LRNN_BAD_INPUT, "standard input cannot be both the examples and the queries");
    return pairing->reader &&
           open_text_or_path(&pairing->examples.source, &heap->error, &pairing->text, files->examples) &&
           (!files->queries || read_entries(pairing, files->queries_text, files->queries));
}

void lrnn_close_pairing(lrnn_pairing *pairing) {
    lrnn_heap *heap = pairing->heap;
    lrnn_close_source(&pairing->examples.source);
    lrnn_stream_free(&pairing->examples);
    lrnn_chunk_free(heap, &pairing->queries);
    lrnn_names_free(heap, &pairing->link_names);
    LRNN_FREE(heap, pairing->links);
    LRNN_FREE(heap, pairing->next_entry);
    LRNN_FREE(heap, pairing->spelling);
    lrnn_reader_free(pairing->reader);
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

static bool follow_links(lrnn_paired_chunk *paired, lrnn_heap *heap, lrnn_pairing *pairing,
                         const lrnn_statement *example) {
    const lrnn_chunk *chunk = &paired->chunk;
    lrnn_read_head(pairing->reader, chunk, example);
    for (const lrnn_atom *atom; (atom = lrnn_next_atom(pairing->reader));) {
        if (atom->value || atom->has_variables)
            return refuse_example(pairing, chunk, example, (size_t)(atom->start - chunk->text),
                                  "with a queries file, a label is a link, which has no value and no variables");
        const uint32_t number = number_link(pairing, chunk, atom);
        if (number == LRNN_NONE)
            return false;
        lrnn_pairing_link *link = &pairing->links.items[number];
        if (link->example_line)
            return lrnn_fail_at(pairing->heap, chunk, atom->start, "the example on line %u has the link %.*s too",
                                link->example_line, lrnn_shown(lrnn_names_text(&pairing->link_names, number)),
                                pairing->spelling.items);
        link->example_line = example->line;
        for (uint32_t entry = link->first_entry; entry != LRNN_NONE; entry = pairing->next_entry.items[entry])
            if (!LRNN_PUSH(heap, paired->entries, entry))
                return false;
    }
    return pairing_is_sound(pairing);
}

static bool pair_example(lrnn_paired_chunk *paired, lrnn_heap *heap, lrnn_pairing *pairing,
                         const lrnn_statement *example) {
    const char *fault = pairing_fault(pairing, lrnn_has_neck(example));
    if (fault)
        return refuse_example(pairing, &paired->chunk, example, example->neck, fault);
    if (pairing->way == LRNN_BY_LINKS && !follow_links(paired, heap, pairing, example))
        return false;
    const uint32_t entry_count = pairing->queries.statements.count, index = pairing->example_count;
    const uint32_t end = pairing->way == LRNN_ALL_ON_ONE    ? entry_count
                         : pairing->way == LRNN_BY_POSITION ? index + 1
                                                            : 0;
    for (uint32_t entry = index; entry < end && entry < entry_count; entry++)
        if (!LRNN_PUSH(heap, paired->entries, entry))
            return false;
    pairing->example_count++;
    return LRNN_PUSH(heap, paired->ends, paired->entries.count);
}

static bool read_examples(lrnn_chunk *chunk, lrnn_heap *heap, lrnn_pairing *pairing) {
    const bool may_be_one = pairing->example_count == 0 && pairing->way == LRNN_BY_POSITION;
    if (!lrnn_next_chunk(chunk, heap, &pairing->examples, may_be_one ? 2 : 1))
        return false;
    if (may_be_one && chunk->statements.count < 2)
        pairing->way = LRNN_ALL_ON_ONE;
    if (!may_be_one || chunk->statements.count > 0)
        return true;
    /* An empty file is one example without facts. */
    memcpy(chunk->text, ".", sizeof ".");
    chunk->length = 1;
    return LRNN_PUSH(heap, chunk->statements, (lrnn_statement){.line = 1});
}

void lrnn_next_examples(lrnn_paired_chunk *paired, lrnn_heap *heap, lrnn_pairing *pairing) {
    paired->entries.count = paired->ends.count = 0;
    if (pairing_is_sound(pairing) && read_examples(&paired->chunk, heap, pairing))
        for (uint32_t i = 0; i < paired->chunk.statements.count; i++)
            if (!pair_example(paired, heap, pairing, &paired->chunk.statements.items[i]))
                break;
    if (heap != pairing->heap && heap->error.status != LRNN_OK) {
        lrnn_fail(&pairing->heap->error, heap->error.status, "%s", heap->error.message);
        heap->error.status = LRNN_OK;
    }
}

bool lrnn_check_pairing(lrnn_pairing *pairing) {
    lrnn_heap *heap = pairing->heap;
    const lrnn_chunk *queries = &pairing->queries;
    const char *examples = pairing->examples.source.name;
    const uint32_t entry_count = queries->statements.count;
    if (pairing->way == LRNN_BY_LABELS && pairing->example_count == 0)
        return lrnn_fail(&heap->error, LRNN_BAD_INPUT, "%s is empty, and there is no queries file", examples);
    if (pairing->way == LRNN_BY_POSITION && pairing->example_count != entry_count) {
        const lrnn_statement *entry =
            &queries->statements.items[entry_count > pairing->example_count ? pairing->example_count : entry_count - 1];
        return lrnn_fail_at(heap, queries, queries->text + entry->begin,
                            "queries go with examples by position, counting full stops, but this file has %u and %s "
                            "has %u; to make one example, separate its facts by commas",
                            entry_count, examples, pairing->example_count);
    }
    for (uint32_t i = 0; i < pairing->links.count; i++) {
        const lrnn_pairing_link *link = &pairing->links.items[i];
        const lrnn_text name = lrnn_names_text(&pairing->link_names, i);
        if (!link->example_line)
            return lrnn_fail_at(heap, queries, queries->text + queries->statements.items[link->first_entry].begin,
                                "no example in %s has the link %.*s", examples, lrnn_shown(name), name.text);
    }
    return true;
}
