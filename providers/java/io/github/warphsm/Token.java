package io.github.warphsm;

import java.lang.ref.Reference;
import java.nio.ByteBuffer;
import java.nio.CharBuffer;
import java.nio.charset.StandardCharsets;
import java.security.ProviderException;
import java.util.Arrays;
import java.util.Deque;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.ConcurrentLinkedDeque;
import java.util.stream.LongStream;

/** A token: its login, its objects, and a pool of sessions for operations. */
final class Token {
    private static final int INFO_SIZE = 208, LABEL_SIZE = 32, INFO_FLAGS = 12, FIND_STEP = 256;
    private static final Map<Long, Token> OPENED = new HashMap<>();

    final Imports imports = new Imports();

    private final long slot;
    private final Deque<Session> idle = new ConcurrentLinkedDeque<>();

    /** Holds the login and the session objects, and is used under this token's monitor. */
    private final Session keeper;

    private final Memory memory;

    private Token(long slot) {
        this.slot = slot;
        keeper = new Session(slot);
        memory = keeper.memory;
    }

    /** Returns the token with that label, or with null, the only token. */
    static synchronized Token open(String label) {
        long started = Function.C_Initialize.attempt(0);
        if (started != Ck.CKR_CRYPTOKI_ALREADY_INITIALIZED) {
            Function.C_Initialize.check(started);
        }
        long[] matches = Arrays.stream(slots()).filter(slot -> matches(slot, label)).toArray();
        if (matches.length != 1) {
            throw new ProviderException("WarpHSM has " + matches.length + " tokens" + (label == null ? "" : " labelled " + label)
                    + (matches.length == 0 ? ": check WARPHSM_HOME" : ": name one in the provider's argument or in WARPHSM_TOKEN"));
        }
        return OPENED.computeIfAbsent(matches[0], Token::new);
    }

    private static long[] slots() {
        try (Memory memory = new Memory()) {
            Memory.Block count = memory.words(0);
            Function.C_GetSlotList.call(1, 0, count.address());
            Memory.Block slots = memory.room(Long.BYTES * count.word(0));
            Function.C_GetSlotList.call(1, slots.address(), count.address());
            return slots.words((int) count.word(0));
        }
    }

    private static boolean matches(long slot, String label) {
        try (Memory memory = new Memory()) {
            Memory.Block info = memory.room(INFO_SIZE);
            return Function.C_GetTokenInfo.attempt(slot, info.address()) == Ck.CKR_OK
                    && (info.word(INFO_FLAGS) & Ck.CKF_TOKEN_INITIALIZED) != 0
                    && (label == null || label.equals(new String(info.bytes(LABEL_SIZE), StandardCharsets.UTF_8).stripTrailing()));
        }
    }

    Session take() {
        Session session = idle.pollFirst();
        return session != null ? session : Reclaimer.make(() -> new Session(slot));
    }

    void giveBack(Session session) {
        idle.addFirst(session);
    }

    /** Logs in, or only checks the PIN if this process has. Without a PIN, a login takes WARPHSM_PIN. */
    synchronized void login(char[] pin) {
        try (memory) {
            Memory.Block info = memory.words(0, 0, 0, 0);
            Function.C_GetSessionInfo.call(keeper.handle, info.address());
            boolean loggedIn = info.word(1) == Ck.CKS_RW_USER_FUNCTIONS;
            if (loggedIn && pin == null) {
                return;
            }
            String fallback = System.getenv().getOrDefault("WARPHSM_PIN", "");
            if (pin == null && fallback.isEmpty()) {
                throw new ProviderException("no PIN: give it to KeyStore.load, or set WARPHSM_PIN");
            }
            ByteBuffer encoded = StandardCharsets.UTF_8.encode(pin == null ? CharBuffer.wrap(fallback) : CharBuffer.wrap(pin));
            Memory.Block text = memory.bytes(encoded.array(), 0, encoded.limit());
            Arrays.fill(encoded.array(), (byte) 0);
            Function.C_Login.call(keeper.handle, loggedIn ? Ck.CKU_CHECK_PIN : Ck.CKU_USER, text.address(), text.size());
        }
    }

    synchronized long[] find(Attribute... template) {
        try (memory) {
            Function.C_FindObjectsInit.call(keeper.handle, memory.template(template), template.length);
            Memory.Block handles = memory.room(Long.BYTES * FIND_STEP), count = memory.words(0);
            LongStream.Builder found = LongStream.builder();
            do {
                Function.C_FindObjects.call(keeper.handle, handles.address(), FIND_STEP, count.address());
                Arrays.stream(handles.words((int) count.word(0))).forEach(found);
            } while (count.word(0) == FIND_STEP);
            return found.build().toArray();
        } finally {
            Function.C_FindObjectsFinal.attempt(keeper.handle);
        }
    }

    synchronized byte[] bytes(long object, long type) {
        try (memory) {
            Memory.Block query = memory.words(type, 0, 0);
            Function.C_GetAttributeValue.call(keeper.handle, object, query.address(), 1);
            return read(object, type, query.word(2)).bytes(query.word(2));
        }
    }

    synchronized long number(long object, long type) {
        try (memory) {
            return read(object, type, Long.BYTES).word(0);
        }
    }

    private Memory.Block read(long object, long type, long size) {
        Memory.Block value = memory.room(size);
        Function.C_GetAttributeValue.call(keeper.handle, object, memory.words(type, value.address(), size).address(), 1);
        return value;
    }

    synchronized long create(Attribute... template) {
        return make(Function.C_CreateObject, template);
    }

    synchronized long copy(long object, Attribute... changes) {
        return make(Function.C_CopyObject, changes, object);
    }

    synchronized long generate(long mechanism, Attribute... template) {
        return make(Function.C_GenerateKey, template, memory.mechanism(mechanism, null));
    }

    synchronized long derive(long mechanism, byte[] parameter, long base, Attribute... template) {
        return make(Function.C_DeriveKey, template, memory.mechanism(mechanism, parameter), base);
    }

    synchronized byte[] wrap(long mechanism, byte[] parameter, TokenKey outer, TokenKey inner) {
        try (memory) {
            long call = memory.mechanism(mechanism, parameter);
            Memory.Block size = memory.words(0);
            Function.C_WrapKey.call(keeper.handle, call, outer.handle(), inner.handle(), 0, size.address());
            Memory.Block out = memory.room(size.word(0));
            Function.C_WrapKey.call(keeper.handle, call, outer.handle(), inner.handle(), out.address(), size.address());
            return out.bytes(size.word(0));
        } finally {
            Reference.reachabilityFence(outer);
            Reference.reachabilityFence(inner);
        }
    }

    synchronized long unwrap(long mechanism, byte[] parameter, TokenKey outer, byte[] wrapped, Attribute... template) {
        long made = make(Function.C_UnwrapKey, template, memory.mechanism(mechanism, parameter), outer.handle(), memory.bytes(wrapped).address(), wrapped.length);
        Reference.reachabilityFence(outer);
        return made;
    }

    /** Calls a function whose parameters are the session, those given, a template and the new handle. */
    private long make(Function function, Attribute[] template, long... given) {
        try (memory) {
            Memory.Block made = memory.words(0);
            LongStream.Builder arguments = LongStream.builder().add(keeper.handle);
            Arrays.stream(given).forEach(arguments);
            function.call(arguments.add(memory.template(template)).add(template.length).add(made.address()).build().toArray());
            return made.word(0);
        }
    }

    /** Returns the private half, which also knows the public one. */
    synchronized long generatePair(long mechanism, Attribute... template) {
        try (memory) {
            Memory.Block open = memory.words(0), secret = memory.words(0);
            Function.C_GenerateKeyPair.call(keeper.handle, memory.mechanism(mechanism, null), 0, 0,
                    memory.template(template), template.length, open.address(), secret.address());
            destroy(open.word(0));
            return secret.word(0);
        }
    }

    synchronized void destroy(long object) {
        Function.C_DestroyObject.call(keeper.handle, object);
    }
}
