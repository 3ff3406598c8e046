#include "consumer/cli/input.h"

#include "consumer/cli/text_file.h"

#include <errno.h>
#include <unistd.h>

enum {
    /* What is read is still in the processor's cache when it is decided and written. */
    READ_BYTES = 256 << 10,
    LINE_BYTES_MAX = LINE_MIB_MAX << 20
};

bool input_read(struct input *input, struct error *error) {
    struct buffer *bytes = &input->bytes;
    if (input->start > 0) {
        bytes->size -= input->start;
        memmove(bytes->data, bytes->data + input->start, bytes->size);
        input->searched -= input->start;
        input->start = 0;
    }
    ssize_t count = read(input->descriptor, buffer_reserve(bytes, READ_BYTES), READ_BYTES);
    if (count < 0) {
        return errno == EINTR || error_set(error, EXIT_FAILED, "%s", strerror(errno));
    }
    bytes->size += (size_t)count;
    input->ended = count == 0;
    return input->count > 0 || text_file_check_encoding(buffer_slice(bytes), error);
}

static bool is_blank(struct slice text) {
    for (size_t i = 0; i < text.size; i++) {
        if (text.data[i] != ' ' && text.data[i] != '\t' && text.data[i] != '\r') {
            return false;
        }
    }
    return true;
}

static struct slice without_last(struct slice text, uint8_t byte) {
    text.size -= text.size > 0 && text.data[text.size - 1] == byte;
    return text;
}

bool input_take_line(struct input *input, struct input_line *line) {
    const uint8_t *bytes = input->bytes.data;
    while (input->start < input->bytes.size) {
        const uint8_t *newline =
            memchr(bytes + input->searched, '\n', input->bytes.size - input->searched);
        input->searched = newline != NULL ? (size_t)(newline + 1 - bytes) : input->bytes.size;
        struct slice whole = {bytes + input->start, input->searched - input->start};
        bool too_long = whole.size > LINE_BYTES_MAX;
        bool dropped = input->dropping;
        if (newline == NULL && !input->ended && !too_long && !dropped) {
            return false;
        }
        input->start = input->searched;
        input->dropping = newline == NULL;
        if (!dropped) {
            struct slice content = without_last(without_last(whole, '\n'), '\r');
            *line =
                (struct input_line){++input->count, whole, text_file_skip_mark(content), too_long};
            if (too_long || !is_blank(line->content)) {
                return true;
            }
        }
    }
    return false;
}

void input_free(struct input *input) {
    buffer_free(&input->bytes);
}
