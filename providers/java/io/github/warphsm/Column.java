package io.github.warphsm;

import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.function.IntUnaryOperator;

/** One value for each item of a {@link Batch}, in memory that the library reads or writes in place. */
public final class Column {
    private static final int SPAN = 2 * Long.BYTES;

    private final ByteBuffer data;
    private final int width, stride;

    /** An offset and a length for each item, or null if all have one width. */
    private final ByteBuffer spans;

    private Column(ByteBuffer data, int width, int stride, ByteBuffer spans) {
        this.data = data;
        this.width = width;
        this.stride = stride;
        this.spans = spans;
    }

    /** Views the remaining bytes of a direct buffer as items of one width, and copies nothing. */
    public static Column of(ByteBuffer direct, int width) {
        if (!direct.isDirect() || width < 0) {
            throw new IllegalArgumentException("a column needs a buffer from allocateDirect, and a width");
        }
        return new Column(direct.slice(), width, width, null);
    }

    /** Copies the items. */
    public static Column of(byte[]... items) {
        boolean uniform = Arrays.stream(items).allMatch(item -> item.length == items[0].length);
        Column column = allocate(items.length, uniform, i -> items[i].length);
        ByteBuffer filling = column.data.duplicate();
        for (byte[] item : items) {
            filling.put(item);
        }
        return column;
    }

    /** Gives every item the same value. */
    public static Column shared(byte[] value) {
        return new Column(of(value).data, value.length, 0, null);
    }

    static Column allocate(int items, boolean uniform, IntUnaryOperator length) {
        if (uniform) {
            int width = items == 0 ? 0 : length.applyAsInt(0);
            return of(Memory.allocate(fit((long) items * width)), width);
        }
        ByteBuffer spans = Memory.allocate(fit((long) items * SPAN));
        long size = 0;
        for (int i = 0; i < items; i++) {
            int next = length.applyAsInt(i);
            spans.putLong(size).putLong(next);
            size += next;
        }
        return new Column(Memory.allocate(fit(size)), 0, 0, spans);
    }

    private static int fit(long size) {
        if (size > Integer.MAX_VALUE) {
            throw new IllegalArgumentException("a column holds less than 2 GiB: split the batch");
        }
        return (int) size;
    }

    /** Returns a copy of an item. */
    public byte[] get(int item) {
        byte[] value = new byte[length(item)];
        data.get(spans == null ? Math.multiplyExact(item, stride) : (int) spans.getLong(Math.multiplyExact(item, SPAN)), value);
        return value;
    }

    /** Returns a view of all the items, end to end. */
    public ByteBuffer buffer() {
        return data.duplicate();
    }

    boolean readOnly() {
        return data.isReadOnly();
    }

    boolean uniform() {
        return spans == null;
    }

    int length(int item) {
        return spans == null ? width : (int) spans.getLong(Math.multiplyExact(item, SPAN) + Long.BYTES);
    }

    /** The library checks everything else, but cannot know how many spans there are. */
    void checkSpans(int items) {
        if (spans != null && spans.capacity() / SPAN != items) {
            throw new IllegalArgumentException("a column has " + spans.capacity() / SPAN + " items, and the batch " + items);
        }
    }

    /** Returns the words of a WARPHSM_COLUMN. */
    long[] words() {
        return new long[] {Native.address(data), data.capacity(), width, stride, spans == null ? 0 : Native.address(spans)};
    }
}
