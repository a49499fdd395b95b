/* A piece lists its facts as entries, whose arguments are places among its names, and whose payload is a neuron of its
 * graph. Merging the names and the neurons gives those their numbers, and the entries can then be added as rows.
 *
 * Text is cut where an atom seems to end. That may be within quotes or a comment, so a piece counts only if the one
 * before it has ended just there. */
#include "dataset/bulk_facts.h"

enum { ENTRY_VALUE = LRNN_ENTRY_PAYLOAD, ENTRY_ARGUMENTS, BYTES_PER_GRAIN = 4 };

/* ---- Either source ---- */

/* An early checkpoint has hashed the networks that the plain code makes. */
static bool is_worth_threads(const lrnn_bulk *bulk, const lrnn_grounder *grounder, size_t size) {
    return lrnn_is_large(bulk, size) && !lrnn_grounder_wiring(grounder)->db->graph->folds_saturated;
}

static bool begin_facts(lrnn_bulk *bulk, lrnn_database *db, uint32_t count) {
    lrnn_names *names = &db->constants;
    bulk->payload = 1;
    return (names->slots.count || lrnn_clear_slots(db->heap, &names->slots, &names->shift, 0)) &&
           LRNN_RESERVE(db->heap, names->entries, 1) && lrnn_begin_wave(bulk, count);
}

/* Returns the room for its arguments, or NULL. */
static inline uint32_t *list_fact(lrnn_piece *piece, uint32_t predicate, uint32_t arity, uint32_t value) {
    lrnn_words *entries = &piece->entries;
    if (value == LRNN_NONE || !LRNN_RESERVE(&piece->heap, *entries, (size_t)entries->count + ENTRY_ARGUMENTS + arity))
        return NULL;
    uint32_t *entry = entries->items + entries->count;
    entries->count += ENTRY_ARGUMENTS + arity;
    entry[LRNN_ENTRY_RELATION] = predicate;
    entry[ENTRY_VALUE] = value;
    return entry + ENTRY_ARGUMENTS;
}

static bool end_facts(lrnn_piece *piece, const lrnn_database *db) {
    lrnn_seek_names(piece, &db->constants);
    lrnn_end_part(piece);
    return piece->heap.error.status == LRNN_OK;
}

static void number_entries(void *db, lrnn_piece *piece) {
    for (uint32_t *entry = piece->entries.items, *const end = entry + piece->entries.count; entry < end;) {
        const uint32_t *next = entry + lrnn_entry_words(piece->bulk, db, entry);
        entry[ENTRY_VALUE] = lrnn_merged_neuron(piece, entry[ENTRY_VALUE]);
        for (entry += ENTRY_ARGUMENTS; entry < next; entry++)
            *entry = piece->names.items[*entry].id;
    }
    lrnn_seek_rows(piece, db);
}

/* In fuzzy logic, the largest value of a repeated fact counts. */
static void settle_repeats(const lrnn_piece *piece, lrnn_database *db) {
    const uint32_t *entry = piece->entries.items, *const end = entry + piece->entries.count;
    for (; entry < end; entry += lrnn_entry_words(piece->bulk, db, entry)) {
        uint32_t *stated = &db->atoms.items[entry[LRNN_ENTRY_ATOM]].stated;
        if (*stated != entry[ENTRY_VALUE])
            *stated = lrnn_larger(db->graph, LRNN_NONE, *stated, entry[ENTRY_VALUE]);
    }
}

static bool has_repeats(const lrnn_piece *piece, const lrnn_database *db) {
    size_t words = 0;
    for (const lrnn_candidate *c = piece->candidates.items, *end = c + piece->candidates.count; c < end; c++)
        words += c->first == LRNN_NONE ? lrnn_entry_words(piece->bulk, db, piece->entries.items + c->item) : 0;
    return words < piece->entries.count;
}

static void find_repeats(void *db, lrnn_piece *piece) {
    piece->places[0] = has_repeats(piece, db);
}

/* Adds the facts of the wave's first `count` pieces. */
static bool state_pieces(lrnn_bulk *bulk, lrnn_database *db, uint32_t count) {
    for (uint32_t i = count; i < bulk->count; i++)
        lrnn_empty_piece(&bulk->pieces[i]);
    bulk->count = count;
    if (!lrnn_add_names(bulk, &db->constants) || !lrnn_merge_parts(bulk, db->graph))
        return false;
    if (!lrnn_all_pieces(bulk, number_entries, db) || !lrnn_add_rows(bulk, db, true))
        return false;
    if (!db->model->logic->is_fuzzy)
        return true;
    lrnn_each_piece(bulk, find_repeats, db);
    for (const lrnn_piece *piece = bulk->pieces; piece < bulk->pieces + count; piece++)
        if (piece->places[0])
            settle_repeats(piece, db);
    return true;
}

static bool add_to_domain(lrnn_database *db, const lrnn_sought_name *name) {
    return lrnn_insert(db, db->model->logic->domain, &name->id) != LRNN_NONE;
}

/* ---- Text ---- */

typedef struct {
    lrnn_text predicate;
    uint32_t arity;
    uint32_t arguments; /* where they start in `unmentioned_names` */
    uint64_t value;     /* its hash */
} unmentioned_fact;

/* What a piece of text has besides its entries. All of it lives on the piece's heap. */
typedef struct {
    const char *from, *until; /* it takes atoms until it is at or past the second */
    const char *reached;      /* NULL at the statement's end */
    bool is_read;
    uint32_t lines;
    lrnn_reader *reader;
    uint32_t stamp;
    lrnn_usage usage; /* only its predicates. A first fact's `line` counts from the piece's start */
    lrnn_words types; /* places among the names. Each follows the name that has the type */
    LRNN_ARRAY(unmentioned_fact) unmentioned;
    lrnn_words unmentioned_names;
} text_piece;

typedef struct {
    lrnn_loader *loader;
    lrnn_database *db;
    const lrnn_chunk *chunk;
    const lrnn_statement *statement;
    const char *at; /* all before it is stated; NULL at the end */
    uint32_t line;  /* of that place */
    text_piece pieces[LRNN_WAVE];
} text_job;

static void list_terms(uint32_t *places, lrnn_piece *piece, text_piece *text, const lrnn_atom *atom) {
    for (uint32_t i = 0; i < atom->arity; i++) {
        const lrnn_argument *term = &atom->terms[i];
        places[i] = lrnn_list_name(piece, term->name.text, term->name.length);
        if (term->type.text)
            (void)LRNN_PUSH(&piece->heap, text->types, lrnn_list_name(piece, term->type.text, term->type.length));
    }
}

static uint32_t *list_unmentioned(lrnn_piece *piece, text_piece *text, const lrnn_atom *atom) {
    const lrnn_value *value = atom->value;
    const unmentioned_fact fact = {
        atom->name, atom->arity, text->unmentioned_names.count,
        lrnn_hash_value(value ? value->elements : NULL, value ? lrnn_size(value->shape) : 0)};
    if (!LRNN_PUSH(&piece->heap, text->unmentioned, fact) ||
        !LRNN_RESERVE(&piece->heap, text->unmentioned_names, (size_t)fact.arguments + fact.arity + 1))
        return NULL;
    text->unmentioned_names.count += fact.arity;
    return text->unmentioned_names.items + fact.arguments;
}

/* LRNN_NONE if the model cannot take it. */
static uint32_t value_of(lrnn_piece *piece, const text_piece *text, uint32_t predicate, lrnn_value *value) {
    if (!lrnn_same_shape(value ? value->shape : (lrnn_shape){1, 1}, piece->graph.model->predicates[predicate].shape))
        return LRNN_NONE;
    if (!value)
        return LRNN_TRUE;
    if (value->memo >> 32 != text->stamp)
        value->memo = (uint64_t)text->stamp << 32 | lrnn_value_neuron(&piece->graph, predicate, value->elements);
    return (uint32_t)value->memo;
}

static bool list_text_facts(const text_job *job, lrnn_piece *piece, text_piece *text) {
    lrnn_text name = {0};
    uint32_t arity = LRNN_NONE, predicate = LRNN_NONE;
    for (const lrnn_atom *atom; (atom = lrnn_next_fact(text->reader));) {
        if (atom->arity != arity || !lrnn_same_text(atom->name, name)) {
            name = atom->name;
            arity = atom->arity;
            const uint32_t noted = lrnn_note_predicate(&text->usage, &piece->heap, job->loader->grounder, name, arity);
            if (noted == LRNN_NONE)
                return false;
            lrnn_data_predicate *used = &text->usage.predicates.items[noted];
            if (!used->first_fact.file)
                used->first_fact = (lrnn_data_place){job->chunk->name, job->loader->part, lrnn_atom_line(text->reader)};
            predicate = used->predicate;
        }
        uint32_t *places = predicate == LRNN_NONE
                               ? list_unmentioned(piece, text, atom)
                               : list_fact(piece, predicate, arity, value_of(piece, text, predicate, atom->value));
        if (!places)
            return false;
        list_terms(places, piece, text, atom);
    }
    return piece->heap.error.status == LRNN_OK;
}

static void read_piece(void *user, lrnn_piece *piece) {
    text_job *job = user;
    text_piece *text = &job->pieces[piece - piece->bulk->pieces];
    const char *const start = job->chunk->text, *const end = start + job->statement->end;
    text->is_read = false;
    text->stamp++;
    text->types.count = text->unmentioned.count = text->unmentioned_names.count = 0;
    lrnn_forget_predicates(&text->usage);
    if ((!text->reader && !(text->reader = lrnn_reader_new(&piece->heap))) ||
        !lrnn_begin_data_part(piece, job->db->graph))
        return;
    /* The wording of an error is dropped, so it need not count lines from the chunk's start. */
    const size_t skipped = (size_t)(text->from - start);
    const lrnn_chunk view = {job->chunk->name, job->chunk->text + skipped, .length = job->chunk->length - skipped};
    lrnn_read_body(text->reader, job->chunk, job->statement);
    lrnn_read_between(text->reader, &view, text->from, text->until, 0);
    if (!list_text_facts(job, piece, text))
        return;
    text->reached = lrnn_reader_place(text->reader);
    text->lines = lrnn_count_lines(text->from, text->reached ? text->reached : end);
    text->is_read = end_facts(piece, job->db);
}

static bool note_predicates(const text_job *job, const text_piece *text) {
    lrnn_loader *loader = job->loader;
    for (uint32_t i = 0; i < text->usage.predicates.count; i++) {
        const lrnn_data_predicate *used = &text->usage.predicates.items[i];
        const uint32_t noted = lrnn_note_predicate(&loader->usage, loader->heap, loader->grounder,
                                                   lrnn_names_text(&text->usage.names, used->name), used->arity);
        if (noted == LRNN_NONE)
            return false;
        lrnn_data_place *first = &loader->usage.predicates.items[noted].first_fact;
        if (!first->file)
            *first = (lrnn_data_place){job->chunk->name, loader->part, job->line + used->first_fact.line};
        if (used->predicate != LRNN_NONE)
            lrnn_mention_predicate(job->db, used->predicate);
    }
    return true;
}

static bool state_unmentioned(const text_job *job, const lrnn_piece *piece, const text_piece *text) {
    lrnn_hasher *hasher = job->loader->hasher;
    for (uint32_t i = 0; i < text->unmentioned.count; i++) {
        const unmentioned_fact *fact = &text->unmentioned.items[i];
        uint32_t constants[LRNN_MAX_ARITY];
        for (uint32_t k = 0; k < fact->arity; k++)
            constants[k] = piece->names.items[text->unmentioned_names.items[fact->arguments + k]].id;
        if ((hasher && !lrnn_hash_unmentioned_fact(hasher, fact->predicate, constants, fact->arity, fact->value)) ||
            !lrnn_state_fact(job->loader->grounder, LRNN_NONE, constants, fact->arity, LRNN_TRUE))
            return false;
    }
    return true;
}

/* What is rare, or costs little, is done in order once the rows are there. */
static bool finish_piece(const text_job *job, const lrnn_piece *piece, const text_piece *text) {
    const lrnn_sought_name *names = piece->names.items;
    for (uint32_t i = 0; i < text->types.count; i++) {
        const lrnn_sought_name *type = &names[text->types.items[i]];
        if (!lrnn_set_type(job->loader->grounder, type[-1].id, type->id))
            return lrnn_place_failure(job->loader, job->chunk, type->text);
    }
    for (uint32_t i = 0, types = 0; job->db->model->logic->domain != LRNN_NONE && i < piece->names.count; i++) {
        if (types < text->types.count && text->types.items[types] == i)
            types++;
        else if (!add_to_domain(job->db, &names[i]))
            return false;
    }
    return note_predicates(job, text) && state_unmentioned(job, piece, text);
}

/* Returns how many pieces it has cut. */
static uint32_t cut_text(text_job *job) {
    const size_t length = (size_t)BYTES_PER_GRAIN * job->loader->bulk->grain;
    const char *const end = job->chunk->text + job->statement->end;
    uint32_t count = 0;
    for (const char *from = job->at; from && count < LRNN_WAVE; count++) {
        const char *until = (size_t)(end - from) > length ? lrnn_find_cut(from + length, end) : NULL;
        job->pieces[count].from = from;
        job->pieces[count].until = from = until;
    }
    return count;
}

/* Reads those pieces again that began in the wrong place. Returns how many are good. */
static uint32_t align_pieces(text_job *job, lrnn_bulk *bulk) {
    const char *reached = job->at;
    uint32_t count = 0;
    for (; reached && count < bulk->count; reached = job->pieces[count++].reached) {
        if (job->pieces[count].from != reached) {
            job->pieces[count].from = reached;
            lrnn_empty_piece(&bulk->pieces[count]);
            read_piece(job, &bulk->pieces[count]);
        }
        if (!job->pieces[count].is_read)
            break;
    }
    return count;
}

static bool load_text_wave(text_job *job) {
    lrnn_loader *loader = job->loader;
    lrnn_bulk *bulk = loader->bulk;
    const uint32_t count = cut_text(job);
    if (!begin_facts(bulk, job->db, count))
        return false;
    lrnn_each_piece(bulk, read_piece, job);
    const uint32_t good = align_pieces(job, bulk);
    if (!state_pieces(bulk, job->db, good))
        return lrnn_place_failure(loader, job->chunk, job->at);
    for (uint32_t i = 0; i < good; i++) {
        if (!finish_piece(job, &bulk->pieces[i], &job->pieces[i]))
            return false;
        job->line += job->pieces[i].lines;
        job->at = job->pieces[i].reached;
    }
    if (good == count || !job->at)
        return true;
    lrnn_read_body(loader->reader, job->chunk, job->statement);
    lrnn_read_between(loader->reader, job->chunk, job->at, job->pieces[good].until, job->line);
    if (!lrnn_load_read_facts(loader, job->chunk))
        return false;
    const char *reached = lrnn_reader_place(loader->reader);
    job->line += reached ? lrnn_count_lines(job->at, reached) : 0;
    job->at = reached;
    return true;
}

bool lrnn_load_text_in_bulk(lrnn_loader *loader, const lrnn_chunk *chunk, const lrnn_statement *statement) {
    lrnn_bulk *bulk = loader->bulk;
    if (!is_worth_threads(bulk, loader->grounder, (statement->end - statement->body) / (2 * BYTES_PER_GRAIN)))
        return lrnn_load_text_facts(loader, chunk, statement);
    text_job *job = lrnn_allocate(loader->heap, sizeof *job);
    if (!job)
        return false;
    *job = (text_job){loader,
                      lrnn_grounder_wiring(loader->grounder)->db,
                      chunk,
                      statement,
                      chunk->text + statement->body,
                      .line = statement->line};
    job->line += lrnn_count_lines(chunk->text + statement->begin, job->at);
    while (job->at && load_text_wave(job))
        continue;
    for (uint32_t i = 0; bulk->pieces && i < LRNN_WAVE; i++) {
        lrnn_heap *heap = &bulk->pieces[i].heap;
        lrnn_reader_free(job->pieces[i].reader);
        lrnn_usage_free(&job->pieces[i].usage, heap);
        LRNN_FREE(heap, job->pieces[i].types);
        LRNN_FREE(heap, job->pieces[i].unmentioned);
        LRNN_FREE(heap, job->pieces[i].unmentioned_names);
    }
    lrnn_release(loader->heap, job, sizeof *job);
    return loader->heap->error.status == LRNN_OK;
}

/* ---- Columns ---- */

typedef struct {
    lrnn_database *db;
    const lrnn_column_table *table;
    char *numerals; /* room for the names of integers, the same for each row of the wave */
    uint32_t first;
} column_job;

static bool list_row(const column_job *job, lrnn_piece *piece, uint32_t place, uint32_t value) {
    const lrnn_table *table = &job->table->table;
    const uint32_t row = lrnn_row_at(job->table, place);
    uint32_t *places = list_fact(piece, job->table->predicate, (uint32_t)table->arity, value);
    for (size_t i = 0; places && i < table->arity; i++) {
        char *room = job->numerals + ((place - job->first) * table->arity + i) * LRNN_NUMERAL_BYTES;
        const lrnn_text name = lrnn_name_of_cell(room, &table->arguments[i], row);
        if (!name.text || name.length > LRNN_MAX_NAME_LENGTH)
            return false;
        places[i] = lrnn_list_name(piece, name.text, name.length);
    }
    return places != NULL;
}

static void list_rows(void *user, lrnn_piece *piece) {
    const column_job *job = user;
    const lrnn_table *table = &job->table->table;
    const double *last = NULL;
    uint32_t value = LRNN_TRUE;
    bool is_listed = lrnn_begin_data_part(piece, job->db->graph);
    for (uint32_t place = piece->first; is_listed && place < piece->end; place++) {
        const double *elements = lrnn_values_of_row(table, lrnn_row_at(job->table, place));
        if (elements && (!last || memcmp(last, elements, table->value_size * sizeof *last) != 0))
            value = lrnn_value_neuron(&piece->graph, job->table->predicate, elements);
        last = elements;
        is_listed = list_row(job, piece, place, value);
    }
    if (is_listed)
        end_facts(piece, job->db);
    else
        lrnn_fail(&piece->heap.error, LRNN_BAD_INPUT, "a row is faulty");
}

/* Returns whether all its pieces were good. */
static bool state_column_wave(column_job *job, lrnn_row_range *range, lrnn_bulk *bulk, uint32_t rows) {
    const uint32_t wanted = (range->end - range->first + rows - 1) / rows,
                   count = wanted < LRNN_WAVE ? wanted : LRNN_WAVE;
    if (!begin_facts(bulk, job->db, count))
        return false;
    job->first = range->first;
    for (uint32_t i = 0; i < count; i++) {
        bulk->pieces[i].first = range->first + i * rows;
        bulk->pieces[i].end = i + 1 < wanted ? range->first + (i + 1) * rows : range->end;
    }
    lrnn_each_piece(bulk, list_rows, job);
    uint32_t good = 0;
    while (good < count && bulk->pieces[good].heap.error.status == LRNN_OK)
        good++;
    if (!state_pieces(bulk, job->db, good))
        return false;
    for (const lrnn_piece *piece = bulk->pieces; piece < bulk->pieces + good; piece++) {
        for (uint32_t i = 0; job->db->model->logic->domain != LRNN_NONE && i < piece->names.count; i++)
            if (!add_to_domain(job->db, &piece->names.items[i]))
                return false;
        range->first = piece->end;
    }
    return good == count;
}

bool lrnn_state_rows_in_bulk(lrnn_row_range *range, lrnn_bulk *bulk, lrnn_grounder *grounder,
                             const lrnn_column_table *table) {
    const size_t cells = table->table.arity + (table->table.values ? table->table.value_size / 2 : 0) + 1;
    if (table->predicate == LRNN_NONE || !is_worth_threads(bulk, grounder, (range->end - range->first) * cells))
        return true;
    const uint32_t rows = (uint32_t)(bulk->grain / cells + 1);
    const size_t bytes = (size_t)LRNN_WAVE * rows * table->table.arity * LRNN_NUMERAL_BYTES;
    column_job job = {lrnn_grounder_wiring(grounder)->db, table, .numerals = lrnn_allocate(bulk->heap, bytes)};
    lrnn_mention_predicate(job.db, table->predicate);
    while (job.numerals && range->first < range->end && state_column_wave(&job, range, bulk, rows))
        continue;
    lrnn_release(bulk->heap, job.numerals, bytes);
    return !lrnn_failed(job.db);
}
