package io.github.warphsm;

import java.lang.ref.Reference;
import java.nio.ByteBuffer;
import java.security.InvalidKeyException;
import java.security.Key;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

/**
 * One operation of the vendor interface over many items. Running it again reuses its output columns,
 * so a program can refill its input buffers and allocate nothing. It is for one thread at a time.
 */
public final class Batch {
    /** The outcome of one item, in the order of warphsm.h. */
    public enum Status { OK, REJECTED, MALFORMED, KEY_UNUSABLE }

    // WARPHSM_OPERATION and WARPHSM_FIELD, in words.
    private static final int NAME = 6, FIELD = NAME + 2, MAX_COLUMNS = 8;
    private static final int FIRST_OUTPUT = NAME + 2 + MAX_COLUMNS * FIELD, OPERATION = FIRST_OUTPUT + MAX_COLUMNS * FIELD;

    private record Field(int width, int follows) {}

    private final Keys source;
    private final String operation;
    private final int items, inputCount;
    private final List<Field> outputFields = new ArrayList<>();
    private final ByteBuffer statuses;

    private List<KeyRef> keys = List.of();
    private ByteBuffer keyIndex;
    private KeyRef wrapping;
    private byte[] parameter;
    private List<Column> inputs = List.of(), givenOutputs, outputs;
    private boolean finished;

    /** Keeps the keys on the token between runs, if they are more than its cache of imports would keep. */
    private final List<KeyRef.Pin> held = new ArrayList<>();

    Batch(Keys source, String operation, int items) {
        if (items < 1) {
            throw new IllegalArgumentException("a batch has at least one item, not " + items);
        }
        this.source = source;
        this.operation = operation;
        this.items = items;
        source.token();
        statuses = Memory.allocate(items);
        long[] description = describe(operation);
        inputCount = (int) description[NAME];
        for (int column = 0, at = FIRST_OUTPUT + NAME; column < description[NAME + 1]; column++, at += FIELD) {
            outputFields.add(new Field((int) description[at], (int) description[at + 1]));
        }
    }

    private static long[] describe(String operation) {
        try (Memory memory = new Memory()) {
            Memory.Block count = memory.words(0);
            Function.GetOperations.call(0, count.address());
            Memory.Block list = memory.room(count.word(0) * OPERATION * Long.BYTES);
            Function.GetOperations.call(list.address(), count.address());
            byte[] bytes = list.bytes(list.size()), name = Native.cString(operation);
            for (int at = 0; at < bytes.length && name.length <= NAME * Long.BYTES; at += OPERATION * Long.BYTES) {
                if (Arrays.equals(bytes, at, at + name.length, name, 0, name.length)) {
                    return Arrays.copyOfRange(list.words(bytes.length / Long.BYTES), at / Long.BYTES, at / Long.BYTES + OPERATION);
                }
            }
        }
        throw new IllegalArgumentException("there is no batch operation " + operation);
    }

    /** Sets one key for all items, or several for {@link #keyIndex} to choose from. */
    public Batch keys(Key... given) throws InvalidKeyException {
        unpin(held);
        List<KeyRef> adopted = new ArrayList<>();
        for (Key key : given) {
            KeyRef next = adopt(key);
            adopted.add(next);
            if (given.length > Imports.KEPT) {
                held.add(next.pin());
            }
        }
        keys = adopted;
        return this;
    }

    /** Is {@link #keys} for the token's private keys with these labels. They may be of any type, such as RSA or ML-DSA. */
    public Batch privateKeys(String... labels) throws InvalidKeyException {
        return labelled(Ck.CKO_PRIVATE_KEY, labels);
    }

    /** The same, for public keys. */
    public Batch publicKeys(String... labels) throws InvalidKeyException {
        return labelled(Ck.CKO_PUBLIC_KEY, labels);
    }

    private Batch labelled(long objectClass, String... labels) throws InvalidKeyException {
        Token token = objectClass == Ck.CKO_PRIVATE_KEY ? source.loggedIn() : source.token();
        Key[] stored = new Key[labels.length];
        for (int i = 0; i < labels.length; i++) {
            long[] found = token.find(Attribute.ofClass(objectClass), Attribute.ON_TOKEN, Attribute.label(labels[i]));
            if (found.length != 1) {
                throw new InvalidKeyException(found.length + " such keys are labelled " + labels[i] + ", and a batch needs one");
            }
            stored[i] = new TokenKey(token, null, found[0]); // it never leaves the batch, which asks for no kind
        }
        return keys(stored);
    }

    /** Sets each item's place among the keys. */
    public Batch keyIndex(int... index) {
        if (index.length != items) {
            throw new IllegalArgumentException("there are " + index.length + " key indexes for " + items + " items");
        }
        keyIndex = Memory.allocate(Math.multiplyExact(Integer.BYTES, items));
        keyIndex.asIntBuffer().put(index);
        return this;
    }

    /** Sets the key that wraps the results, for the operations that make keys. */
    public Batch wrappingKey(Key key) throws InvalidKeyException {
        wrapping = adopt(key);
        return this;
    }

    private KeyRef adopt(Key key) throws InvalidKeyException {
        KeyRef adopted = source.adopt(key);
        if (adopted.token != source.token()) {
            throw new InvalidKeyException("the key is on another token");
        }
        return adopted;
    }

    /** Sets the operation's flat parameter, such as an SM2 signer ID. */
    public Batch parameter(byte[] flat) {
        parameter = flat.clone();
        outputs = null;
        return this;
    }

    public Batch inputs(Column... columns) {
        Arrays.stream(columns).forEach(column -> column.checkSpans(items));
        inputs = List.of(columns);
        if (outputFields.stream().anyMatch(field -> field.width == 0)) {
            outputs = null;
        }
        return this;
    }

    /** Has the results written to the caller's columns. Otherwise the batch makes its own. */
    public Batch outputs(Column... columns) {
        Arrays.stream(columns).forEach(column -> column.checkSpans(items));
        if (Arrays.stream(columns).anyMatch(Column::readOnly)) {
            throw new IllegalArgumentException("an output column cannot be in a read-only buffer");
        }
        givenOutputs = List.of(columns);
        outputs = null;
        return this;
    }

    /** Runs every item, and returns whether every status is OK. */
    public boolean run() {
        if (inputs.size() != inputCount) {
            throw new IllegalStateException(operation + " takes " + inputCount + " input columns, not " + inputs.size());
        }
        finished = false;
        List<KeyRef.Pin> pins = new ArrayList<>();
        Session session = source.token().take();
        try (Memory memory = session.memory) {
            long[] handles = keys.stream().mapToLong(key -> pin(key, pins)).toArray();
            long wrapper = wrapping == null ? 0 : pin(wrapping, pins);
            if (outputs == null) {
                outputs = givenOutputs != null ? givenOutputs : allocateOutputs(memory, layOut(memory, handles, wrapper, List.of()));
            }
            Function.Run.call(session.handle, layOut(memory, handles, wrapper, outputs));
            finished = true;
        } catch (TokenException e) {
            // Running again is for the program to decide, since outputs may have overwritten inputs.
            source.token().imports.forgetIfLost(e);
            throw e;
        } finally {
            unpin(pins);
            source.token().giveBack(session);
            Reference.reachabilityFence(this);
        }
        // Every status is OK, which is 0, when the first is and each equals the next.
        return statuses.get(0) == 0 && statuses.slice(0, items - 1).mismatch(statuses.slice(1, items - 1)) < 0;
    }

    private static long pin(KeyRef key, List<KeyRef.Pin> pins) {
        KeyRef.Pin pin = key.pin();
        pins.add(pin);
        return pin.key.handle();
    }

    private static void unpin(List<KeyRef.Pin> pins) {
        pins.forEach(KeyRef.Pin::close);
        pins.clear();
    }

    public Status status(int item) {
        checkRun();
        return Status.values()[statuses.get(item)];
    }

    /** Returns an output column, which the next run overwrites. */
    public Column output(int column) {
        checkRun();
        return outputs.get(column);
    }

    private void checkRun() {
        if (!finished || outputs == null) {
            throw new IllegalStateException("the batch has not run");
        }
    }

    private List<Column> allocateOutputs(Memory memory, long batch) {
        Memory.Block length = memory.words(0);
        List<Column> columns = new ArrayList<>();
        for (Field field : outputFields) {
            int column = columns.size();
            Column followed = field.width == 0 ? inputs.get(field.follows) : null;
            columns.add(Column.allocate(items, followed == null || followed.uniform(), item -> {
                Function.GetOutputLength.call(batch, column, followed == null ? 0 : followed.length(item), length.address());
                return Math.toIntExact(length.word(0));
            }));
        }
        return columns;
    }

    /** Returns the address of a WARPHSM_BATCH. */
    private long layOut(Memory memory, long[] handles, long wrapper, List<Column> out) {
        Memory.Block flat = memory.bytes(parameter);
        return memory.words(
                        memory.bytes(Native.cString(operation)).address(), items,
                        memory.words(handles).address(), handles.length,
                        keyIndex == null ? 0 : Native.address(keyIndex),
                        wrapper,
                        flat.address(), flat.size(),
                        columns(memory, inputs), inputs.size(),
                        columns(memory, out), out.size(),
                        Native.address(statuses))
                .address();
    }

    private static long columns(Memory memory, List<Column> columns) {
        return memory.words(columns.stream().flatMapToLong(column -> Arrays.stream(column.words())).toArray()).address();
    }
}
