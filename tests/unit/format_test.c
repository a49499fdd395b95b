#include "base/format.h"
#include "base/random.h"

#include <criterion/criterion.h>
#include <float.h>
#include <jansson.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static void expect_spelling(double value, uint32_t real_size, const char *wanted) {
    char text[LRNN_NUMBER_BYTES];
    cr_expect_eq(lrnn_format_real(text, value, real_size), strlen(wanted));
    cr_expect_str_eq(text, wanted);
}

Test(format, spells_short_numbers_as_people_do) {
    static const char *const spellings[] = {"0",      "1",      "-1",   "0.3",  "0.1",     "100", "12.5", "-0.001",
                                            "0.0001", "2.5e-5", "1e15", "1e20", "1000000", "inf", "-inf", "nan"};
    for (size_t i = 0; i < sizeof spellings / sizeof *spellings; i++) {
        expect_spelling(strtod(spellings[i], NULL), sizeof(float), spellings[i]);
        expect_spelling(strtod(spellings[i], NULL), sizeof(double), spellings[i]);
    }
    expect_spelling(-0.0, sizeof(float), "0");
    expect_spelling(1.0 / 3, sizeof(float), "0.33333334");
    expect_spelling(1e300, sizeof(float), "inf");
}

static bool float_survives(float value) {
    char text[LRNN_NUMBER_BYTES];
    lrnn_format_real(text, value, sizeof value);
    return strtof(text, NULL) == value && (float)strtod(text, NULL) == value;
}

static bool double_survives(double value) {
    char text[LRNN_NUMBER_BYTES];
    lrnn_format_real(text, value, sizeof value);
    return strtod(text, NULL) == value;
}

Test(format, reals_read_back_exactly) {
    lrnn_random random = lrnn_random_stream(1, "reals");
    for (int i = 0; i < 100000; i++) {
        const double fraction = lrnn_random_unit(&random) - 0.5;
        const float single = (float)ldexp(fraction, (int)lrnn_random_below(&random, 278) - 149);
        const double wide = ldexp(fraction, (int)lrnn_random_below(&random, 2098) - 1074);
        const double brief = round(fraction * 1e9) / 1e4;
        if (!float_survives(single) || !double_survives(wide) || !double_survives(fraction) || !double_survives(brief))
            cr_assert_fail("%a, %a, %a or %a changed", single, wide, fraction, brief);
    }
    cr_expect(float_survives(FLT_MAX) && float_survives(FLT_MIN) && float_survives(FLT_TRUE_MIN));
    cr_expect(double_survives(DBL_MAX) && double_survives(-DBL_MIN) && double_survives(DBL_TRUE_MIN));
}

Test(format, json_is_valid_for_any_bytes) {
    lrnn_random random = lrnn_random_stream(1, "bytes");
    for (int round = 0; round < 3000; round++) {
        char name[6], printed[64] = "";
        for (size_t i = 0; i < sizeof name; i++)
            name[i] = (char)lrnn_random_below(&random, 256);
        FILE *out = fmemopen(printed, sizeof printed, "w");
        lrnn_put_json_string(out, name, sizeof name);
        fclose(out);
        json_t *read = json_loads(printed, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
        cr_assert(json_is_string(read), "%s", printed);
        json_decref(read);
    }
}

Test(format, escapes_only_what_it_must) {
    const char name[] = "\"\xc5\xa0\"\t\\\n\xff";
    char printed[128] = "";
    FILE *out = fmemopen(printed, sizeof printed, "w");
    lrnn_put_json_string(out, name, strlen(name));
    lrnn_put_tsv_field(out, name, strlen(name));
    lrnn_put_json_real(out, -INFINITY, sizeof(float));
    lrnn_put_json_real(out, NAN, sizeof(double));
    fclose(out);
    cr_expect_str_eq(printed, "\"\\\"\xc5\xa0\\\"\\t\\\\\\n\\ufffd\""
                              "\"\xc5\xa0\"\\t\\\\\\n\xff"
                              "-1e999null");
}

Test(format, json_has_its_commas_and_figures_stay_reals) {
    char text[200] = "";
    lrnn_json json = {.out = fmemopen(text, sizeof text, "w")};
    lrnn_json_open(&json, NULL, '{');
    lrnn_json_reals(&json, "a\"", (double[]){0.1, 2}, 2, sizeof(float));
    lrnn_json_open(&json, "b", '[');
    lrnn_json_figure(&json, NULL, 1);
    lrnn_json_figure(&json, NULL, 0x1p-20);
    lrnn_json_figure(&json, NULL, NAN);
    lrnn_json_close(&json, ']');
    lrnn_json_text(&json, "c", NULL);
    lrnn_json_close(&json, '}');
    fclose(json.out);
    cr_expect_str_eq(text, "{\"a\\\"\": [0.1, 2], \"b\": [1.0, 9.5367431640625e-7, null], \"c\": null}");
}
