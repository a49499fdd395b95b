/* What lets data outgrow memory: spills, the sorter, and packed networks. */
#include "base/random.h"
#include "base/spill.h"
#include "engine/network.h"

#include <criterion/criterion.h>
#include <string.h>

Test(spill, reads_what_was_written_in_any_order) {
    enum { SIZE = 100000, LONGEST = 9000 };
    static char wanted[SIZE], got[LONGEST];
    lrnn_heap heap = {0};
    lrnn_spill spill = {.heap = &heap, .most_pages = 3};
    lrnn_random random = lrnn_random_stream(1, "places");
    for (int step = 0; step < 400; step++) {
        const size_t place = lrnn_random_bits(&random) % (SIZE - LONGEST), size = lrnn_random_bits(&random) % LONGEST;
        if (step % 4 == 0)
            cr_assert(lrnn_spill_write(&spill, place, memset(wanted + place, step, size), size));
        else
            cr_assert(lrnn_spill_read(got, &spill, place, size) && memcmp(got, wanted + place, size) == 0);
        cr_assert_lt(heap.used, 15000);
    }
    lrnn_spill_free(&spill);
    cr_expect_eq(heap.used, 0);
}

Test(sorter, merges_an_odd_number_of_runs) {
    enum { COUNT = 300000 };
    lrnn_heap heap = {0};
    lrnn_sorter sorter = lrnn_empty_sorter(&heap, true);
    for (uint32_t i = 0; i < COUNT; i++) {
        const uint32_t rank = (uint32_t)((uint64_t)i * 7919 % COUNT);
        lrnn_sorter_add(&sorter, (lrnn_sorted_item){(uint64_t)(rank % 1000 / 10) << 40, rank % 10, rank / 1000, rank});
    }
    cr_assert(lrnn_sorter_sort(&sorter) && sorter.runs.has_file);
    uint32_t in_order = 0;
    for (lrnn_sorted_item item; lrnn_sorter_take(&item, &sorter) && item.payload == in_order;)
        in_order++;
    cr_expect_eq(in_order, COUNT);
    lrnn_sorter_free(&sorter);
    cr_expect_eq(heap.used, 0);
}

Test(packing, gives_back_every_operand) {
    enum { MOST = 1500 };
    static struct {
        lrnn_network head;
        lrnn_schedule schedule;
        uint32_t operands[MOST];
    } whole = {.head.bytes = sizeof whole};
    lrnn_heap heap = {0};
    lrnn_random random = lrnn_random_stream(1, "operands");
    for (uint32_t count = 0; count <= MOST; count += count < 20 ? 1 : 37)
        for (uint32_t repeats = 1; repeats < 5; repeats++) {
            uint32_t operands[MOST];
            lrnn_words block = {0};
            whole.schedule.operand_count = count;
            whole.head.bytes = sizeof whole - (MOST - count) / 2 * sizeof(uint64_t);
            for (uint32_t i = 0; i < count; i++)
                whole.operands[i] = i % repeats ? whole.operands[i - 1] : (uint32_t)lrnn_random_bits(&random);
            cr_assert(lrnn_append_network(&block, &heap, &whole.head, true) && block.count % 2 == 0);
            const lrnn_network *kept = (const lrnn_network *)block.items;
            lrnn_copy_operands(operands, lrnn_network_schedule(kept));
            cr_assert(memcmp(operands, whole.operands, count * sizeof *operands) == 0, "%u by %u", count, repeats);
            cr_assert(count < 20 || (kept->bytes < whole.head.bytes) == (repeats > 1));
            LRNN_FREE(&heap, block);
        }
}
