/* Text that people write, and text that is shown to them. */
#pragma once

#include "base/buffer.h"
#include "base/pool.h"

/* A copy without a byte-order mark, with "\n" line ends and a NUL after it. Nothing is checked. */
char *text_normalise(struct pool *pool, struct bytes content, struct error *err);

/* The same for a file that must be UTF-8. The error gives the first line that is not. */
char *text_decode(struct pool *pool, struct bytes content, struct error *err);

/* file_read and text_decode. */
char *text_read_file(struct pool *pool, const char *path, struct error *err);

/* Borrowed strings. A zeroed list is empty. */
struct text_list {
    const char **items;
    int count;
};

bool text_list_add(struct pool *pool, struct text_list *list, const char *item, struct error *err);

/* Adds copies of the items of "a, b,c", trimmed. Empty ones are left out. */
bool text_list_split(struct pool *pool, struct text_list *list, const char *text,
                     struct error *err);

/* for (struct text_lines lines = {text}; (line = text_next_line(&lines));) */
struct text_lines {
    char *rest;
    int number; /* of the line last returned, from 1 */
};

/* Cuts the next line out of the text in place, trimmed. NULL after the last. */
char *text_next_line(struct text_lines *lines);

/* Removes blanks from both ends in place, no-break spaces included. */
char *text_trim(char *text);

/* Cuts off a `#` at the start or after a blank, with what follows, and trims the rest. */
char *text_cut_comment(char *text);

/* How much of UTF-8 text fits in `most` bytes without cutting a character in two. */
size_t text_whole_length(struct bytes text, size_t most);

/* Each takes the whole of `text`. The error names the value and the range. */
bool text_to_int(const char *text, int64_t min, int64_t max, int64_t *value, struct error *err);
bool text_to_real(const char *text, double *value, struct error *err);
bool text_to_size(const char *text, uint64_t *bytes, struct error *err); /* 512, 64K, 16M, 1G */
bool text_to_bool(const char *text, bool *value, struct error *err);     /* true, yes, on, 1... */

/* Cuts `count` numbers off the front of a list with commas. `*rest` is NULL after its last. */
bool text_next_reals(char **rest, double *values, size_t count);

/* The index of `text`, in any letter case, among `choices`, which end in NULL; or -1. */
int text_find_choice(const char *text, const char *const *choices);

/* "a, b or c". */
struct choices_text {
    char text[256];
};
struct choices_text text_of_choices(const char *const *choices);

/* Valid UTF-8 without a NUL. */
bool text_is_utf8(struct bytes text);

/* Appends text for a terminal or a log, with controls and invalid UTF-8 spelled as \xNN. */
void text_append_printable(struct buffer *out, const char *text);

/* Edit distance without regard to letter case, for "did you mean". Long texts are cut short. */
int text_distance(const char *a, const char *b);

/* "812 bytes", "1.5 MB" and so on, in units of 1024. */
struct size_text {
    char text[24];
};
struct size_text text_of_size(uint64_t bytes);
