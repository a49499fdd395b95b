#include "base/machine.h"

#include <stdio.h>
#include <string.h>

#if defined(__x86_64__) || defined(__i386__)
#define FEATURE(name)                                                                                                  \
    { name, __builtin_cpu_supports(name) }
#define FEATURES                                                                                                       \
    FEATURE("sse3"), FEATURE("ssse3"), FEATURE("sse4.1"), FEATURE("sse4.2"), FEATURE("popcnt"), FEATURE("avx"),        \
        FEATURE("avx2"), FEATURE("fma"), FEATURE("fma4"), FEATURE("bmi"), FEATURE("bmi2"), FEATURE("gfni"),            \
        FEATURE("avx512f"), FEATURE("avx512vl"), FEATURE("avx512bw"), FEATURE("avx512dq"), FEATURE("avx512cd"),        \
        FEATURE("avx512vbmi"), FEATURE("avx512vbmi2"), FEATURE("avx512vnni"), FEATURE("avx512ifma"),                   \
        FEATURE("avx512bitalg"), FEATURE("avx512vpopcntdq")
#elif defined(__aarch64__) && defined(__linux__)
#include <sys/auxv.h>
#define FEATURE(name, word, bit)                                                                                       \
    { name, getauxval(word) & (bit) }
#define FEATURES                                                                                                       \
    FEATURE("sve", AT_HWCAP, HWCAP_SVE), FEATURE("sve2", AT_HWCAP2, HWCAP2_SVE2),                                      \
        FEATURE("atomics", AT_HWCAP, HWCAP_ATOMICS), FEATURE("asimddp", AT_HWCAP, HWCAP_ASIMDDP),                      \
        FEATURE("asimdrdm", AT_HWCAP, HWCAP_ASIMDRDM), FEATURE("fcma", AT_HWCAP, HWCAP_FCMA),                          \
        FEATURE("sha3", AT_HWCAP, HWCAP_SHA3), FEATURE("crc32", AT_HWCAP, HWCAP_CRC32)
#else
#define FEATURES                                                                                                       \
    { "", true }
#endif

static bool is_listed(const char *name, const char *list) {
    const size_t length = strlen(name);
    for (const char *found = list; (found = strstr(found, name)); found++)
        if ((found == list || found[-1] == ' ') && found[length] == ' ')
            return true;
    return false;
}

bool lrnn_check_cpu(lrnn_error *error, const char *needed) {
    const struct {
        const char *name;
        bool is_present;
    } features[] = {FEATURES};
    char missing[sizeof error->message / 2] = "";
    for (size_t i = 0, length = 0; i < sizeof features / sizeof *features; i++)
        if (!features[i].is_present && is_listed(features[i].name, needed))
            length += snprintf(missing + length, sizeof missing - length, "%s%s", length ? ", " : "", features[i].name);
    return !*missing ||
           lrnn_fail(error, LRNN_BAD_INPUT,
                     "this processor lacks instructions that the model was compiled for: %s; compile it again here",
                     missing);
}
