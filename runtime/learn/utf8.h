/* Names are bytes, but JSON must be UTF-8. */
#ifndef LRNN_UTF8_H
#define LRNN_UTF8_H

#include <stddef.h>

/* Bytes in the character that starts `text`, or 0 if they are not well-formed (Unicode, table 3-7). */
static inline size_t lrnn_character_bytes(const char *text, size_t length) {
    const unsigned char *bytes = (const unsigned char *)text;
    const unsigned lead = bytes[0];
    if (lead < 0x80)
        return 1;
    const size_t count = lead < 0xc2 ? 0 : lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : lead < 0xf5 ? 4 : 0;
    if (count == 0 || count > length)
        return 0;
    const unsigned low = lead == 0xe0 ? 0xa0 : lead == 0xf0 ? 0x90 : 0x80;
    const unsigned high = lead == 0xed ? 0x9f : lead == 0xf4 ? 0x8f : 0xbf;
    for (size_t i = 2; i < count; i++)
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
    return bytes[1] >= low && bytes[1] <= high ? count : 0;
}

#endif
