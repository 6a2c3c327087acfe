import io.github.warphsm.*;
import io.github.warphsm.Identity;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.*;
import java.security.*;
import java.security.spec.*;
import java.util.*;
import java.util.concurrent.Callable;
import javax.crypto.*;
import javax.crypto.spec.*;
import org.bouncycastle.asn1.*;
import org.bouncycastle.jcajce.spec.SM2ParameterSpec;
import org.bouncycastle.util.BigIntegers;

/**
 * Makes the same random calls on an engine of the provider and on its twin in the JDK: AES for SM4, RSA for
 * SM2 and SM9 encryption, ECDSA for signatures, and SHA-256 for SM3. The twin decides what each call throws
 * and how much it writes. BouncyCastle, given at once the input that the calls accepted, decides the bytes.
 * It has no SM9, so there the provider's single call does. -Dfirst and -Dseeds choose the seeds.
 */
public class Sequences extends Fixture {
    static final Identity ALICE = new Identity("alice"), BOB = new Identity("bob");
    static final int STEPS = 40, BLOCK = 16;
    static final byte[] NONE = {};

    static final List<String> trace = new ArrayList<>();
    static final Map<String, Integer> outcomes = new TreeMap<>();
    static Random random;

    public static void main(String[] arguments) throws Exception {
        Map<String, Callable<Sequence>> subjects = new TreeMap<>();
        for (String mode : List.of("ECB/NoPadding", "ECB/PKCS5Padding", "CBC/NoPadding", "CBC/PKCS5Padding", "CTR/NoPadding",
                "CFB/NoPadding", "OFB/NoPadding", "GCM/NoPadding")) {
            subjects.put("SM4/" + mode, () -> new Symmetric(mode));
        }
        for (String name : List.of("SM2", "SM2/C1C2C3/NoPadding", "SM2/DER/NoPadding", "SM9")) {
            subjects.put("Cipher " + name, () -> new Asymmetric(name));
        }
        for (String name : List.of("SM3withSM2", "SM3withSM2inP1363Format", "SM9")) {
            subjects.put("Signature " + name, () -> new Signing(name));
        }
        subjects.put("SM3", Hashing::new);

        boolean agreed = true;
        for (var subject : subjects.entrySet()) {
            // SM4 has the most states, and its reference is the quickest.
            agreed &= run(subject.getKey(), subject.getValue(), Integer.getInteger("seeds", 10) * (subject.getKey().startsWith("SM4") ? 10 : 1));
        }
        outcomes.forEach((outcome, count) -> System.out.println(outcome + ": " + count));
        System.out.println(agreed ? "all sequences agreed" : "some sequences differed");
    }

    static boolean run(String name, Callable<Sequence> subject, int seeds) {
        for (int first = Integer.getInteger("first", 0), seed = first; seed < first + seeds; seed++) {
            random = new Random(new SplittableRandom(seed).nextLong());
            trace.clear();
            try {
                Sequence sequence = subject.call();
                for (int step = 0; step < STEPS; step++) {
                    sequence.step();
                }
            } catch (Exception | AssertionError e) {
                System.out.println("DIFFERS: " + name + ", seed " + seed + ": " + e + "\n    " + String.join("\n    ", trace));
                return false;
            }
        }
        return true;
    }

    interface Sequence {
        void step() throws Exception;
    }

    /** What a call gave, or the class of what it threw. */
    record Outcome(byte[] bytes, Class<?> thrown) {
        static Outcome of(Callable<byte[]> call) {
            try {
                return new Outcome(Objects.requireNonNullElse(call.call(), NONE), null);
            } catch (Exception e) {
                return new Outcome(NONE, e.getClass());
            }
        }

        static Outcome ofAction(Action action) {
            return of(() -> {
                action.run();
                return null;
            });
        }

        boolean ok() {
            return thrown == null;
        }

        @Override
        public String toString() {
            return ok() ? bytes.length + " bytes" : thrown.getSimpleName();
        }
    }

    static void check(boolean holds, String otherwise) {
        if (!holds) {
            throw new AssertionError(otherwise);
        }
    }

    /** Requires that the provider's call and the twin's ended alike, and returns whether they succeeded. */
    static boolean agree(String call, Outcome ours, Outcome twins) {
        trace.add(call + ": " + ours + ", and the twin " + twins);
        check(ours.thrown == twins.thrown, "the twin's call ended otherwise");
        outcomes.merge(ours.ok() ? "success" : ours.toString(), 1, Integer::sum);
        return ours.ok();
    }

    static boolean oneIn(int n) {
        return random.nextInt(n) == 0;
    }

    static int pick(int... choices) {
        return choices[random.nextInt(choices.length)];
    }

    static byte[] bytes(int size) {
        byte[] bytes = new byte[size];
        random.nextBytes(bytes);
        return bytes;
    }

    /** Lies around a block, or now and then past a size at which the JDK or the provider cuts input into pieces. */
    static int size() {
        return oneIn(60) ? pick(4096, 16384, 65536) + pick(-1, 0, 1, 16, 100) : pick(0, 1, 15, 16, 16, 17, 32, 48, random.nextInt(100));
    }

    static byte[] join(byte[]... parts) {
        ByteArrayOutputStream all = new ByteArrayOutputStream();
        Arrays.stream(parts).forEach(all::writeBytes);
        return all.toByteArray();
    }

    /** Returns a buffer in which the bytes remain, with others before and after them. */
    static ByteBuffer buffer(byte[] bytes, boolean direct, int margin) {
        int size = bytes.length + 3 * margin;
        ByteBuffer whole = direct ? ByteBuffer.allocateDirect(size) : ByteBuffer.allocate(size);
        return whole.position(margin).slice().put(margin, bytes).limit(margin + bytes.length).position(margin);
    }

    /** The token's key "shared", which is the one in the file shared.der. */
    static final class SharedSM2 {
        static final KeyPair ON_TOKEN, SOFTWARE;

        static {
            try {
                KeyStore store = KeyStore.getInstance("WarpHSM", HSM);
                store.load(null, null);
                TokenKey key = (TokenKey) store.getKey("shared", null);
                ON_TOKEN = new KeyPair(key.getPublicKey(), (PrivateKey) key);
                var encoded = new PKCS8EncodedKeySpec(Files.readAllBytes(Path.of("shared.der")));
                SOFTWARE = new KeyPair(key.getPublicKey(), KeyFactory.getInstance("EC", BC).generatePrivate(encoded));
            } catch (GeneralSecurityException | IOException e) {
                throw new AssertionError(e);
            }
        }
    }

    enum Form { RETURNING, ARRAYS, ONE_ARRAY, BUFFERS, ONE_BUFFER }

    /** One of the ways to call Cipher.update or Cipher.doFinal. */
    record Call(boolean last, Form form, int inAt, int outAt, boolean inDirect, boolean outDirect, boolean readOnly) {
        Call(boolean last) {
            this(last, Form.values()[random.nextInt(Form.values().length)], pick(0, 0, 1, 16, 37), pick(0, 0, 1, 16, 37), oneIn(2), oneIn(2), oneIn(4));
        }

        boolean inBuffers() {
            return form == Form.BUFFERS || form == Form.ONE_BUFFER;
        }

        /** The twin's input and output never overlap: with a partial block waiting, SunJCE can overwrite unread input. */
        Outcome on(Cipher cipher, byte[] input, int room) {
            boolean ours = cipher.getProvider() == HSM;
            return switch (form) {
                case RETURNING -> Outcome.of(() -> returning(cipher, input));
                case ARRAYS, ONE_ARRAY -> arrays(cipher, input, room, ours);
                case BUFFERS, ONE_BUFFER -> buffers(cipher, input, room, ours);
            };
        }

        byte[] returning(Cipher cipher, byte[] input) throws Exception {
            if (inAt == 0) {
                return !last ? cipher.update(input) : input.length == 0 ? cipher.doFinal() : cipher.doFinal(input);
            }
            byte[] in = join(new byte[inAt], input, new byte[outAt]);
            return last ? cipher.doFinal(in, inAt, input.length) : cipher.update(in, inAt, input.length);
        }

        Outcome arrays(Cipher cipher, byte[] input, int room, boolean ours) {
            // An array's room runs to its end, so the input must fit before that to share it.
            byte[] out = new byte[outAt + room], in = ours && form == Form.ONE_ARRAY && inAt + input.length <= out.length ? out : new byte[inAt + input.length];
            Arrays.fill(out, (byte) 0x5A);
            System.arraycopy(input, 0, in, inAt, input.length);
            byte[] expected = out.clone();
            Outcome outcome = Outcome.of(() -> Arrays.copyOfRange(out, outAt, outAt + (!last ? cipher.update(in, inAt, input.length, out, outAt)
                    : input.length == 0 ? cipher.doFinal(out, outAt) : cipher.doFinal(in, inAt, input.length, out, outAt))));
            System.arraycopy(outcome.bytes, 0, expected, outAt, outcome.bytes.length);
            check(!ours || Arrays.equals(out, expected), "the call wrote outside its output");
            return outcome;
        }

        Outcome buffers(Cipher cipher, byte[] input, int room, boolean ours) {
            ByteBuffer whole = buffer(new byte[inAt + input.length + outAt + room], outDirect, 3).slice();
            ByteBuffer source = !ours || form == Form.BUFFERS ? buffer(input, inDirect, inAt) : whole.duplicate().put(inAt, input).limit(inAt + input.length).position(inAt);
            ByteBuffer in = readOnly ? source.asReadOnlyBuffer() : source, out = whole.duplicate().limit(outAt + room).position(outAt);
            ByteBuffer expected = ByteBuffer.allocate(whole.remaining()).put(whole.duplicate()).flip();
            Outcome outcome = Outcome.of(() -> {
                byte[] written = new byte[last ? cipher.doFinal(in, out) : cipher.update(in, out)];
                whole.get(outAt, written);
                return written;
            });
            check(!ours || whole.equals(expected.put(outAt, outcome.bytes)), "the call wrote outside its output");
            check(!ours || in.remaining() == (outcome.ok() ? 0 : input.length) && out.position() == outAt + outcome.bytes.length, "a position is wrong");
            return outcome;
        }
    }

    /** SM4 beside AES. */
    static final class Symmetric implements Sequence {
        final String mode;
        final boolean gcm, padded, inBlocks;
        final Side ours, twin;

        byte[] key = bytes(BLOCK), iv = NONE;
        int tagSize;
        boolean ready, encrypts, begun, spent;

        /** The associated data and the count of input that the calls have accepted. */
        byte[] associated;

        int accepted;

        /** To decrypt, each side reads its own encryption of this. With padding, the padding is part of it. */
        byte[] plain;

        boolean forged;

        final class Side {
            final String algorithm;
            final Cipher cipher;
            byte[] input, output;

            Side(String algorithm, Provider provider) throws Exception {
                this.algorithm = algorithm;
                cipher = Cipher.getInstance(algorithm + "/" + mode, provider);
            }

            Cipher reference(String name, boolean encrypting) throws Exception {
                Cipher reference = cipher(algorithm + "/" + name, BC, encrypting ? Cipher.ENCRYPT_MODE : Cipher.DECRYPT_MODE, new SecretKeySpec(key, algorithm), spec());
                if (gcm) {
                    reference.updateAAD(associated);
                }
                return reference;
            }

            byte[] nextCiphertext(int length) throws Exception {
                byte[] all = reference(mode.replace("PKCS5", "No"), true).doFinal(plain);
                if (forged) {
                    all[all.length - 1] ^= 1;
                }
                return Arrays.copyOfRange(all, accepted, accepted + length);
            }

            void accept(byte[] in, byte[] out, boolean last) throws Exception {
                input = join(input, in);
                output = join(output, out);
                Cipher reference = reference(mode, encrypts);
                byte[] expected = !last ? Arrays.copyOf(reference.update(join(input, new byte[3 * BLOCK])), output.length)
                        : padded && !encrypts && input.length == 0 ? NONE : reference.doFinal(input);
                check(Arrays.equals(output, expected), algorithm + "'s output is not BouncyCastle's");
            }

            Outcome init(Key with, AlgorithmParameterSpec spec) {
                return Outcome.ofAction(() -> cipher.init(encrypts ? Cipher.ENCRYPT_MODE : Cipher.DECRYPT_MODE, with, spec));
            }

            Outcome init() {
                return init(new SecretKeySpec(key, algorithm), spec());
            }
        }

        Symmetric(String mode) throws Exception {
            this.mode = mode;
            gcm = mode.startsWith("GCM");
            padded = mode.endsWith("PKCS5Padding");
            inBlocks = mode.startsWith("ECB") || mode.startsWith("CBC");
            ours = new Side("SM4", HSM);
            twin = new Side("AES", Security.getProvider("SunJCE"));
            newMessage();
        }

        AlgorithmParameterSpec spec() {
            return gcm ? new GCMParameterSpec(8 * tagSize, iv) : mode.startsWith("ECB") ? null : new IvParameterSpec(iv);
        }

        @Override
        public void step() throws Exception {
            if (!ready && !oneIn(4) || spent && oneIn(2) || oneIn(12)) {
                init();
            } else if (oneIn(60)) {
                refusedInit();
            } else if (oneIn(gcm ? 4 : 30)) {
                associate();
            } else {
                transform(new Call(oneIn(3)));
            }
            int length = size();
            if (ready) {
                check(ours.cipher.getOutputSize(length) == twin.cipher.getOutputSize(length), "getOutputSize differs for " + length);
                check(Arrays.equals(ours.cipher.getIV(), twin.cipher.getIV()), "getIV differs");
            }
        }

        void init() throws Exception {
            encrypts = oneIn(2);
            key = oneIn(3) ? bytes(BLOCK) : key;
            if (iv.length == 0 || !oneIn(3)) {
                iv = bytes(gcm ? pick(12, 12, 12, 12, 1, 16) : BLOCK);
                if (!gcm && oneIn(4)) { // a counter that carries
                    Arrays.fill(iv, pick(0, 8, 12), BLOCK, (byte) 0xFF);
                }
            }
            tagSize = !gcm ? 0 : iv.length == 12 ? pick(12, 13, 16, 16) : 16;
            ready = agree("init to " + (encrypts ? "encrypt" : "decrypt") + ", IV of " + iv.length + ", tag of " + tagSize, ours.init(), twin.init());
            spent = false;
            newMessage();
            if (ready && spec() != null) {
                check(Arrays.equals(ours.cipher.getParameters().getEncoded(), twin.cipher.getParameters().getEncoded()), "getParameters differs");
            }
        }

        void refusedInit() {
            // SunJCE takes note of a GCM key and IV that it refuses, so the next init gets another IV.
            iv = bytes(BLOCK);
            tagSize = BLOCK;
            boolean badKey = oneIn(2);
            byte[] value = badKey ? bytes(15) : key;
            AlgorithmParameterSpec spec = badKey ? spec() : oneIn(2) ? new IvParameterSpec(bytes(15))
                    : oneIn(4) ? new GCMParameterSpec(128, NONE) : new GCMParameterSpec(pick(0, 88, 100, 136), bytes(12));
            ready = agree("init with a bad " + (badKey ? "key" : "parameter"), ours.init(new SecretKeySpec(value, "SM4"), spec), twin.init(new SecretKeySpec(value, "AES"), spec));
            iv = NONE;
            key = bytes(BLOCK);
        }

        void associate() {
            byte[] more = bytes(size());
            boolean inBuffer = oneIn(2), direct = oneIn(2);
            Outcome[] both = List.of(ours, twin).stream().map(side -> Outcome.ofAction(() -> {
                ByteBuffer buffer = buffer(more, direct, 5);
                if (inBuffer) {
                    side.cipher.updateAAD(buffer);
                    check(!buffer.hasRemaining(), "a position is wrong");
                } else {
                    side.cipher.updateAAD(join(new byte[5], more), 5, more.length);
                }
            })).toArray(Outcome[]::new);
            if (agree("updateAAD of " + more.length, both[0], both[1])) {
                associated = join(associated, more);
            }
        }

        void newMessage() {
            associated = plain = ours.input = ours.output = twin.input = twin.output = NONE;
            accepted = 0;
            begun = false;
            forged = gcm && oneIn(5);
            replan();
        }

        /** Changes the part of the message that no call has accepted, so a refused call is not simply repeated. */
        void replan() {
            int kept = (accepted + BLOCK - 1) / BLOCK * BLOCK;
            if (kept <= plain.length) {
                plain = join(Arrays.copyOf(plain, kept), bytes(size() + size()));
                byte[] padding = new byte[inBlocks ? BLOCK - plain.length % BLOCK : 0];
                Arrays.fill(padding, (byte) (oneIn(6) ? pick(0, 2, 17) : padding.length));
                plain = join(plain, padding);
            }
        }

        void transform(Call call) throws Exception {
            int left = plain.length + tagSize - accepted, length = size();
            if (ready && !encrypts) {
                length = call.last && !oneIn(4) ? left : Math.min(length, left);
            } else if (call.last && inBlocks && !padded && !oneIn(4)) {
                length += -(accepted + length) & BLOCK - 1;
            }
            byte[] ourInput = ready && !encrypts ? ours.nextCiphertext(length) : bytes(length);
            byte[] twinInput = ready && !encrypts ? twin.nextCiphertext(length) : ourInput;
            int slack = oneIn(2) ? pick(0, 0, 7) : -pick(1, 1, 16, 17, 32, random.nextInt(40), length);
            boolean tagless = ready && gcm && !encrypts && call.last && accepted + length < tagSize;
            Outcome our = call.on(ours.cipher, ourInput, room(ours, length, slack)), twins = call.on(twin.cipher, twinInput, room(twin, length, slack));
            if (tagless) { // Java 17 throws one of three classes, by the form of the call, and Java 25 always this one
                twins = new Outcome(NONE, twins.ok() ? null : AEADBadTagException.class);
            }
            boolean shortForGcm = gcm && call.last && call.inBuffers() && our.thrown == ShortBufferException.class;
            if (shortForGcm && twins.thrown == AEADBadTagException.class) { // Java 17 looks at the tag first
                twins = our;
            }
            if (agree(call + " of " + length + ", slack " + slack, our, twins)) {
                check(our.bytes.length == twins.bytes.length, "the twin wrote another number of bytes");
                ours.accept(ourInput, our.bytes, call.last);
                twin.accept(twinInput, twins.bytes, call.last);
                accepted += length;
                begun |= length > 0 || call.inBuffers();
                if (call.last) {
                    spent = gcm && encrypts;
                    newMessage();
                }
            } else if (BadPaddingException.class.isAssignableFrom(our.thrown)) {
                // SunJCE goes on from the failed message's last block, and garbles the next. The provider starts afresh.
                twin.init();
                newMessage();
            } else if (our.thrown == IllegalBlockSizeException.class || shortForGcm) {
                // SunJCE means to stay as it was, but has wiped its partial block, hashed the input or kept the buffer.
                replayTwin();
            } else if (oneIn(2)) {
                replan();
            }
        }

        void replayTwin() throws Exception {
            if (gcm && encrypts) {
                twin.init(new SecretKeySpec(bytes(BLOCK), "AES"), spec());
            }
            twin.init();
            twin.cipher.updateAAD(associated);
            if (begun) {
                twin.cipher.update(ByteBuffer.wrap(twin.input), ByteBuffer.allocate(accepted + BLOCK));
            }
        }

        int room(Side side, int length, int slack) {
            return ready ? Math.max(0, side.cipher.getOutputSize(length) + slack) : length;
        }
    }

    /** SM2 or SM9 encryption beside RSA. Their overheads differ, so a buffer is short by each one's own measure. */
    static final class Asymmetric implements Sequence {
        static final KeyPair RSA = pair("RSA", Security.getProvider("SunRsaSign"), new RSAKeyGenParameterSpec(1024, RSAKeyGenParameterSpec.F4));
        static final KeyPair CENTRE = pair("SM9-Enc", HSM, null);
        static final int LONGEST = 60;

        final String name;
        final boolean sm9;
        final KeyPair keys;
        final Cipher ours, twin = Cipher.getInstance("RSA/ECB/PKCS1Padding", "SunJCE");

        boolean encrypts, damaged;
        byte[] message, ourInput, twinInput;

        /** How much of each input the calls have accepted, in parts of LONGEST. */
        int accepted;

        Asymmetric(String name) throws Exception {
            this.name = name;
            sm9 = name.equals("SM9");
            keys = sm9 ? new KeyPair(CENTRE.getPublic(), SM9.extract(CENTRE.getPrivate(), BOB)) : SharedSM2.ON_TOKEN;
            ours = Cipher.getInstance(name, HSM);
            init();
        }

        Cipher init(Cipher cipher, KeyPair pair, boolean encrypting) throws Exception {
            cipher.init(encrypting ? Cipher.ENCRYPT_MODE : Cipher.DECRYPT_MODE, encrypting ? pair.getPublic() : pair.getPrivate(),
                    pair == keys && sm9 && encrypting ? BOB : null);
            return cipher;
        }

        void init() throws Exception {
            encrypts = oneIn(2);
            trace.add("init to " + (encrypts ? "encrypt" : "decrypt"));
            init(ours, keys, encrypts);
            init(twin, RSA, encrypts);
            newMessage();
        }

        void newMessage() throws Exception {
            message = ourInput = twinInput = bytes(1 + random.nextInt(LONGEST));
            accepted = 0;
            damaged = !encrypts && oneIn(4);
            if (!encrypts) {
                ourInput = sm9 ? single(true, message) : fromC1C2C3(init(Cipher.getInstance("SM2", BC), SharedSM2.SOFTWARE, true).doFinal(message));
                twinInput = init(Cipher.getInstance("RSA/ECB/NoPadding"), RSA, true).doFinal(join(new byte[] {(byte) (damaged ? 1 : 2)}, rsaPadding(), message));
                ourInput[ourInput.length - 1] ^= (byte) (damaged ? 1 : 0);
            }
        }

        byte[] rsaPadding() {
            byte[] padding = new byte[128 - 2 - message.length];
            Arrays.fill(padding, 0, padding.length - 1, (byte) 7);
            return padding;
        }

        byte[] single(boolean encrypting, byte[] input) throws Exception {
            return init(Cipher.getInstance(name, HSM), keys, encrypting).doFinal(input);
        }

        byte[] fromC1C2C3(byte[] text) throws Exception {
            byte[] c1 = Arrays.copyOf(text, 65), c2 = Arrays.copyOfRange(text, 65, text.length - 32), c3 = Arrays.copyOfRange(text, text.length - 32, text.length);
            return !name.contains("DER") ? name.equals("SM2") ? join(c1, c3, c2) : text : new DERSequence(new ASN1Encodable[] {
                new ASN1Integer(BigIntegers.fromUnsignedByteArray(c1, 1, 32)), new ASN1Integer(BigIntegers.fromUnsignedByteArray(c1, 33, 32)),
                new DEROctetString(c3), new DEROctetString(c2)}).getEncoded();
        }

        byte[] toC1C2C3(byte[] text) {
            if (!name.contains("DER")) {
                return name.equals("SM2") ? join(Arrays.copyOf(text, 65), Arrays.copyOfRange(text, 97, text.length), Arrays.copyOfRange(text, 65, 97)) : text;
            }
            ASN1Sequence parts = ASN1Sequence.getInstance(text);
            return join(new byte[] {4}, number(parts, 0), number(parts, 1),
                    ASN1OctetString.getInstance(parts.getObjectAt(3)).getOctets(), ASN1OctetString.getInstance(parts.getObjectAt(2)).getOctets());
        }

        byte[] open(byte[] text) throws Exception {
            return sm9 ? single(false, text) : init(Cipher.getInstance("SM2", BC), SharedSM2.SOFTWARE, false).doFinal(toC1C2C3(text));
        }

        @Override
        public void step() throws Exception {
            if (oneIn(12)) {
                init();
                return;
            }
            Call call = new Call(oneIn(3));
            int until = call.last ? LONGEST : accepted + random.nextInt(LONGEST - accepted + 1);
            // Of damaged DER, the size is unknown, so the damage is what it reports.
            boolean tight = call.last && oneIn(2) && !(damaged && name.contains("DER"));
            byte[] ourPart = part(ourInput, until), twinPart = part(twinInput, until);
            int room = tight ? (encrypts ? message.length + 95 : message.length - 1) : ours.getOutputSize(ourPart.length);
            if (!tight && !call.inBuffers() && !encrypts && oneIn(2)) {
                room = message.length;
            }
            Outcome our = call.on(ours, ourPart, room), twins = call.on(twin, twinPart, twin.getOutputSize(twinPart.length) - (tight ? 1 : 0));
            if (agree(call + " up to part " + until + (tight ? ", short" : ""), our, twins)) {
                check(call.last ? Arrays.equals(encrypts ? open(our.bytes) : our.bytes, message) : our.bytes.length == 0, "the output is not the message's");
                accepted = until;
            }
            if (call.last && our.thrown != ShortBufferException.class || accepted == 0 && oneIn(2)) {
                newMessage();
            }
        }

        byte[] part(byte[] input, int until) {
            return Arrays.copyOfRange(input, input.length * accepted / LONGEST, input.length * until / LONGEST);
        }
    }

    static byte[] number(ASN1Sequence parts, int index) {
        return BigIntegers.asUnsignedByteArray(32, ASN1Integer.getInstance(parts.getObjectAt(index)).getValue());
    }

    /** The ways to give input that Signature and MessageDigest have in common. */
    record Updates(One one, Range range, Buffer buffer) {
        interface One {
            void update(byte input) throws Exception;
        }

        interface Range {
            void update(byte[] input, int offset, int length) throws Exception;
        }

        interface Buffer {
            void update(ByteBuffer input) throws Exception;
        }

        /** Gives both the same input, and returns what they accepted. */
        static byte[] feed(Updates ours, Updates twin) {
            int form = random.nextInt(10);
            byte[] input = bytes(form == 0 ? 1 : oneIn(8) ? pick(16383, 16384, 16385, 40000) : size());
            int offset = form == 1 ? -1 : 3, length = form == 2 ? -1 : form == 3 ? input.length + 1 : input.length;
            boolean accepted = agree("update of " + input.length + " in form " + form, ours.give(form, input, offset, length), twin.give(form, input, offset, length));
            return accepted ? input : NONE;
        }

        Outcome give(int form, byte[] input, int offset, int length) {
            return Outcome.ofAction(() -> {
                if (form == 0) {
                    one.update(input[0]);
                } else if (form < 7) {
                    range.update(join(new byte[3], input), offset, length);
                } else {
                    ByteBuffer given = Sequences.buffer(input, form == 7, 3);
                    buffer.update(given = form == 8 ? given.asReadOnlyBuffer() : given);
                    check(!given.hasRemaining(), "a position is wrong");
                }
            });
        }
    }

    /** SM2 or SM9 signatures beside ECDSA. */
    static final class Signing implements Sequence {
        static final KeyPair P256 = pair("EC", Security.getProvider("SunEC"), new ECGenParameterSpec("secp256r1"));
        static final KeyPair CENTRE = pair("SM9-Sign", HSM, null);

        final String name, twinName;
        final boolean sm9, plain;
        final KeyPair keys;
        final Signature ours, twin;

        Identity identity;
        boolean ready, signs;
        byte[] message = NONE;

        Signing(String name) throws Exception {
            this.name = name;
            sm9 = name.equals("SM9");
            plain = name.endsWith("P1363Format");
            twinName = "SHA256withECDSA" + (plain ? "inP1363Format" : "");
            keys = sm9 ? new KeyPair(CENTRE.getPublic(), SM9.extract(CENTRE.getPrivate(), ALICE)) : SharedSM2.ON_TOKEN;
            ours = Signature.getInstance(name, HSM);
            twin = Signature.getInstance(twinName, "SunEC");
            identity = sm9 || oneIn(2) ? ALICE : null;
            ours.setParameter(identity);
        }

        @Override
        public void step() throws Exception {
            if (!ready && !oneIn(3) || oneIn(10)) {
                signs = oneIn(2);
                ready = agree(signs ? "initSign" : "initVerify", init(ours, keys, signs), init(twin, P256, signs));
                message = NONE;
            } else if (oneIn(20)) {
                boolean signing = oneIn(2);
                agree("init with an RSA key", init(ours, Asymmetric.RSA, signing), init(twin, Asymmetric.RSA, signing));
            } else if (oneIn(20)) {
                agree("clone", Outcome.ofAction(ours::clone), Outcome.ofAction(twin::clone));
            } else if (oneIn(20)) {
                // The identity may change between messages, and the twin has no parameter that could.
                identity = sm9 || message.length > 0 ? identity : oneIn(2) ? ALICE : null;
                agree("setParameter", Outcome.ofAction(() -> ours.setParameter(identity)), Outcome.ofAction(() -> twin.setParameter(null)));
            } else if (!oneIn(4)) {
                message = join(message, Updates.feed(new Updates(ours::update, ours::update, ours::update), new Updates(twin::update, twin::update, twin::update)));
            } else if (signs != oneIn(10)) {
                sign();
            } else {
                verify();
            }
        }

        Outcome init(Signature signature, KeyPair pair, boolean signing) {
            return Outcome.ofAction(signing ? () -> signature.initSign(pair.getPrivate()) : () -> signature.initVerify(pair.getPublic()));
        }

        /** Returns a new engine that has had the whole message. */
        Signature reference(boolean forTwin, boolean signing) throws Exception {
            Signature reference = forTwin ? Signature.getInstance(twinName) : sm9 ? Signature.getInstance(name, HSM) : Signature.getInstance("SM3withSM2", BC);
            if (!forTwin && identity != null) {
                reference.setParameter(sm9 ? identity : new SM2ParameterSpec("alice".getBytes()));
            }
            init(reference, forTwin ? P256 : sm9 ? keys : SharedSM2.SOFTWARE, signing);
            reference.update(message);
            return reference;
        }

        void sign() throws Exception {
            int room = pick(-1, -1, 0, 63, 200, 200);
            Outcome our = sign(ours, room), twins = sign(twin, room);
            if (agree("sign into " + room, our, twins)) {
                byte[] der = !plain ? our.bytes : new DERSequence(new ASN1Encodable[] {
                    new ASN1Integer(BigIntegers.fromUnsignedByteArray(our.bytes, 0, 32)), new ASN1Integer(BigIntegers.fromUnsignedByteArray(our.bytes, 32, 32))}).getEncoded();
                check(reference(false, false).verify(der) && reference(true, false).verify(twins.bytes), "a signature is not of the message");
            }
            // With too little room, SunEC ends the message too.
            message = signs ? NONE : message;
        }

        Outcome sign(Signature signature, int room) {
            byte[] out = new byte[210];
            return Outcome.of(() -> room < 0 ? signature.sign() : Arrays.copyOfRange(out, 5, 5 + signature.sign(out, 5, room)));
        }

        void verify() throws Exception {
            boolean other = oneIn(4), malformed = ready && !signs && oneIn(6);
            byte[] accepted = message;
            message = other ? join(message, bytes(1)) : message;
            byte[] ourSignature = reference(false, true).sign(), twinSignature = reference(true, true).sign();
            if (plain) {
                ourSignature = join(number(ASN1Sequence.getInstance(ourSignature), 0), number(ASN1Sequence.getInstance(ourSignature), 1));
            }
            int cut = malformed ? pick(1, 64) : 0, offset = pick(0, 7);
            Outcome our = verify(ours, ourSignature, offset, cut), twins = verify(twin, twinSignature, offset, cut);
            if (malformed) {
                // SunEC throws for bad DER, and keeps the message. BouncyCastle answers false, and so does the provider.
                twins = twins.thrown == SignatureException.class ? new Outcome(NONE, null) : twins;
                init(twin, P256, false);
            }
            boolean ended = agree("verify" + (other ? " another's" : "") + (malformed ? ", malformed" : ""), our, twins);
            check(our.bytes.length == twins.bytes.length && (!ended || our.bytes.length == (other || malformed ? 0 : 1)), "the verdict is wrong");
            message = ended ? NONE : accepted;
        }

        /** Gives one byte for true, and none for false. */
        Outcome verify(Signature verifier, byte[] signature, int offset, int cut) {
            byte[] given = Arrays.copyOf(signature, signature.length - cut);
            return Outcome.of(() -> new byte[(offset == 0 ? verifier.verify(given) : verifier.verify(join(new byte[offset], given), offset, given.length)) ? 1 : 0]);
        }
    }

    /** SM3 beside SHA-256. */
    static final class Hashing implements Sequence {
        final MessageDigest ours = MessageDigest.getInstance("SM3", HSM), twin = MessageDigest.getInstance("SHA-256", "SUN");
        byte[] message = NONE;

        Hashing() throws Exception {}

        @Override
        public void step() throws Exception {
            if (oneIn(12)) {
                agree("reset", Outcome.ofAction(ours::reset), Outcome.ofAction(twin::reset));
                message = NONE;
            } else if (oneIn(20)) {
                // The JCA leaves cloning to each provider, and a program finds out by trying.
                check(Outcome.ofAction(ours::clone).thrown == CloneNotSupportedException.class, "a clone would share the token's operation");
            } else if (!oneIn(3)) {
                message = join(message, Updates.feed(new Updates(ours::update, ours::update, ours::update), new Updates(twin::update, twin::update, twin::update)));
            } else {
                int offset = pick(-1, 0, 5, 5, 30), room = pick(-1, -1, 0, 31, 32, 32, 40);
                Outcome our = digest(ours, offset, room), twins = digest(twin, offset, room);
                if (agree("digest at " + offset + " into " + room, our, twins)) {
                    check(Arrays.equals(our.bytes, MessageDigest.getInstance("SM3", BC).digest(message))
                            && Arrays.equals(twins.bytes, MessageDigest.getInstance("SHA-256", BC).digest(message)), "a digest is not BouncyCastle's");
                    message = NONE;
                }
            }
        }

        Outcome digest(MessageDigest digest, int offset, int room) {
            byte[] out = new byte[50];
            return Outcome.of(() -> room < 0 ? digest.digest() : Arrays.copyOfRange(out, offset, offset + digest.digest(out, offset, room)));
        }
    }
}
