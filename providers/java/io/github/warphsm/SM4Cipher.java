package io.github.warphsm;

import java.io.ByteArrayOutputStream;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.security.AlgorithmParameters;
import java.security.GeneralSecurityException;
import java.security.InvalidAlgorithmParameterException;
import java.security.InvalidKeyException;
import java.security.Key;
import java.security.NoSuchAlgorithmException;
import java.security.ProviderException;
import java.security.SecureRandom;
import java.security.spec.AlgorithmParameterSpec;
import java.security.spec.InvalidParameterSpecException;
import java.util.Arrays;
import java.util.Objects;
import javax.crypto.AEADBadTagException;
import javax.crypto.BadPaddingException;
import javax.crypto.IllegalBlockSizeException;
import javax.crypto.NoSuchPaddingException;
import javax.crypto.ShortBufferException;
import javax.crypto.spec.GCMParameterSpec;
import javax.crypto.spec.IvParameterSpec;
import javax.crypto.spec.SecretKeySpec;

/** SM4 in one mode. It gives output, and refuses calls, when SunJCE's AES does. */
final class SM4Cipher extends TokenCipher {
    private static final int BLOCK = 16, NONCE = 12, SHORTEST_TAG = 12;
    private static final String NEW_NONCE = "GCM and CCM need init with a new IV for each message";

    /** Long input goes in pieces, which stay in the cache. Not so for GCM, where the token would only join them. */
    private static final int PIECE = 64 << 10;

    private final long mechanism;
    private final boolean aead, ccm, ecb, padded, inBlocks;
    private final ByteArrayOutputStream associated = new ByteArrayOutputStream();

    /** The SecretKeySpec that key came from. It cannot change, so the next init need not look it up again. */
    private Key adopted;

    private KeyRef key;
    private byte[] iv;
    private int tagSize;

    /** Is null until a message begins, since GCM's associated data is part of the parameter. */
    private Operation operation;

    /** Input that does not yet fill a block. It waits here, so the size of each output is known beforehand. */
    private byte[] partial = Operation.EMPTY;

    private int heldByToken;

    /** The end of the IV and the ciphertext that the token has had, from which unpadding can be taken up again. */
    private final byte[] lastBlocks = new byte[2 * BLOCK];

    /** The key and IV with which GCM was last set to encrypt. A second message under them would give both away. */
    private KeyRef usedKey;

    private byte[] usedNonce;
    private boolean nonceSpent;

    SM4Cipher(Keys keys, long mechanism) {
        super(keys);
        this.mechanism = mechanism;
        ccm = mechanism == Ck.CKM_SM4_CCM;
        aead = ccm || mechanism == Ck.CKM_SM4_GCM;
        ecb = mechanism == Ck.CKM_SM4_ECB || mechanism == Ck.CKM_SM4_ECB_PAD;
        padded = mechanism == Ck.CKM_SM4_CBC_PAD || mechanism == Ck.CKM_SM4_ECB_PAD;
        inBlocks = ecb || padded || mechanism == Ck.CKM_SM4_CBC;
    }

    @Override
    void start(Key given, AlgorithmParameterSpec spec, SecureRandom random) throws InvalidKeyException, InvalidAlgorithmParameterException {
        endMessage();
        nonceSpent = false;
        if (given == null || given != adopted) {
            key = keys.adopt(given, KeyKind.SM4);
            adopted = given.getClass() == SecretKeySpec.class ? given : null;
        }
        takeParameter(spec, random);
        if (aead && encrypts) {
            if (Arrays.equals(iv, usedNonce) && key.equals(usedKey)) {
                throw new InvalidAlgorithmParameterException(NEW_NONCE);
            }
            usedKey = key;
            usedNonce = iv;
        }
    }

    private void takeParameter(AlgorithmParameterSpec spec, SecureRandom random) throws InvalidAlgorithmParameterException {
        tagSize = aead ? BLOCK : 0;
        if (spec == null && ecb) {
            iv = null;
        } else if (spec == null && encrypts) {
            iv = new byte[aead ? NONCE : BLOCK];
            Objects.requireNonNullElseGet(random, SecureRandom::new).nextBytes(iv);
        } else if (aead && spec instanceof GCMParameterSpec tagged) {
            takeNonce(tagged.getIV(), tagged.getTLen());
        } else if (aead && spec instanceof IvParameterSpec vector && (ccm || vector.getIV().length == NONCE || vector.getIV().length == BLOCK)) {
            takeNonce(vector.getIV(), ccm ? 64 : 128); // BouncyCastle's tags
        } else if (!aead && !ecb && spec instanceof IvParameterSpec vector && vector.getIV().length == BLOCK) {
            iv = vector.getIV();
        } else {
            throw new InvalidAlgorithmParameterException("ECB takes no parameter, GCM and CCM a GCMParameterSpec, and the other modes an IV of 16 bytes");
        }
    }

    private void takeNonce(byte[] nonce, int tagBits) throws InvalidAlgorithmParameterException {
        iv = nonce;
        tagSize = tagBits / 8;
        if (ccm && (iv.length < 7 || iv.length > 13 || tagBits % 16 != 0 || tagSize < 4 || tagSize > BLOCK)) {
            throw new InvalidAlgorithmParameterException("CCM takes an IV of 7 to 13 bytes, and a tag of an even number from 4 to 16");
        }
        if (!ccm && (iv.length == 0 || tagBits % 8 != 0 || tagSize > BLOCK || tagSize < (iv.length == NONCE ? SHORTEST_TAG : BLOCK))) {
            throw new InvalidAlgorithmParameterException("GCM takes an IV of 12 bytes with a tag of 12 to 16, or any other IV with a tag of 16");
        }
    }

    /** The JCA takes a name that is not registered for "SM4" with a mode, which would stay ECB. */
    @Override
    protected void engineSetMode(String mode) throws NoSuchAlgorithmException {
        throw new NoSuchAlgorithmException("SM4 does not have the mode " + mode + " with this padding");
    }

    @Override
    protected void engineSetPadding(String padding) throws NoSuchPaddingException {
        throw new NoSuchPaddingException("SM4 does not have the padding " + padding + " in this mode");
    }

    @Override
    Wrapper wrapper() {
        return new Wrapper(key, mechanism, iv);
    }

    private void checkNonce() {
        if (nonceSpent) {
            throw new IllegalStateException(NEW_NONCE);
        }
    }

    @Override
    protected void engineUpdateAAD(byte[] in, int offset, int length) {
        if (!aead) {
            throw new UnsupportedOperationException("only GCM and CCM take associated data");
        }
        checkNonce();
        if (operation != null) {
            throw new IllegalStateException("associated data comes before the message");
        }
        associated.write(in, offset, length);
    }

    @Override
    protected void engineUpdateAAD(ByteBuffer in) {
        ByteBuffer heap = onHeap(in);
        engineUpdateAAD(heap.array(), heap.arrayOffset() + heap.position(), heap.remaining());
        in.position(in.limit());
    }

    @Override
    int bufferRoom(int length) {
        return aead ? 0 : super.bufferRoom(length);
    }

    private boolean unpads() {
        return padded && !encrypts;
    }

    @Override
    byte[] update(byte[] in, int offset, int length, int room) throws ShortBufferException {
        boolean withholds = aead && !encrypts;
        int total = Math.addExact(partial.length, length);
        int rest = withholds || mechanism == Ck.CKM_SM4_CTR ? 0 : total % BLOCK, ready = total - rest;
        need(withholds ? 0 : unpads() ? Math.max(0, heldByToken + ready - BLOCK) : ready, room);
        checkNonce();
        if (ready == 0) {
            begin();
            partial = Operation.append(partial, in, offset, length);
            return Operation.EMPTY;
        }
        byte[] result = feed(in, offset, length - rest, false);
        partial = Arrays.copyOfRange(in, offset + length - rest, offset + length);
        return result;
    }

    @Override
    byte[] finish(byte[] in, int offset, int length, int room) throws ShortBufferException, IllegalBlockSizeException, BadPaddingException {
        checkNonce();
        int total = held(length), size = engineGetOutputSize(length);
        if (inBlocks && !(padded && encrypts) && total % BLOCK != 0) {
            need(encrypts ? size : size - BLOCK, room);
            throw new IllegalBlockSizeException("the input ends " + total % BLOCK + " bytes into a block");
        }
        need(unpads() ? Math.max(0, size - BLOCK) : size, room);
        if (aead && !encrypts && total < tagSize) {
            endMessage();
            throw badCiphertext();
        }
        byte[] result = unpads() && total == 0 ? Operation.EMPTY : feed(in, offset, length, true);
        // Only padding can make this fail. The token's operation is over by now, but begin() can take it up again.
        operation = null;
        need(result.length, room);
        endMessage();
        return result;
    }

    /** Returns how much input there is that has not been answered, with length bytes more. */
    private int held(int length) {
        return Math.addExact(heldByToken + partial.length, length);
    }

    private void begin() {
        if (operation != null) {
            return;
        }
        if (heldByToken == 0) {
            operation = operation(mechanism, aead ? aeadParameter() : iv, key);
            if (unpads() && !ecb) {
                remember(iv, 0, BLOCK);
            }
        } else {
            operation = operation(mechanism, ecb ? null : Arrays.copyOf(lastBlocks, BLOCK), key);
            operation.transform(lastBlocks, BLOCK, BLOCK, false);
        }
    }

    private void remember(byte[] blocks, int offset, int length) {
        int taken = Math.min(length, lastBlocks.length), kept = lastBlocks.length - taken;
        System.arraycopy(lastBlocks, taken, lastBlocks, 0, kept);
        System.arraycopy(blocks, offset + length - taken, lastBlocks, kept, taken);
    }

    /** Gives the token the partial block and more input. A failure there ends the message. */
    private byte[] feed(byte[] in, int offset, int length, boolean last) {
        if (partial.length > 0) {
            in = Operation.append(partial, in, offset, length);
            offset = 0;
            length = in.length;
        }
        boolean failed = true;
        try {
            begin();
            byte[] result = operation.transform(in, offset, length, last, aead ? Integer.MAX_VALUE : PIECE);
            if (!last) {
                heldByToken += length - result.length;
                remember(in, offset, unpads() ? length : 0);
            }
            failed = false;
            return result;
        } finally {
            if (failed) {
                endMessage();
            }
        }
    }

    private void endMessage() {
        if (operation != null) {
            operation.reset();
        }
        operation = null;
        partial = Operation.EMPTY;
        heldByToken = 0;
        associated.reset();
        nonceSpent = aead && encrypts;
    }

    private byte[] aeadParameter() {
        return ByteBuffer.allocate(3 * Long.BYTES + iv.length + associated.size())
                .order(ByteOrder.LITTLE_ENDIAN)
                .putLong(iv.length).put(iv)
                .putLong(associated.size()).put(associated.toByteArray())
                .putLong(8L * tagSize)
                .array();
    }

    @Override
    BadPaddingException badCiphertext() {
        return aead ? new AEADBadTagException("the tag is wrong") : super.badCiphertext();
    }

    @Override
    protected int engineGetOutputSize(int length) {
        int total = held(length);
        return encrypts ? Math.addExact(total, padded ? BLOCK - total % BLOCK : tagSize) : Math.max(0, total - tagSize);
    }

    @Override
    protected int engineGetBlockSize() {
        return BLOCK;
    }

    @Override
    protected byte[] engineGetIV() {
        return iv == null ? null : iv.clone();
    }

    /** SM4's parameters have the same form as those of AES, which the JDK knows. */
    @Override
    protected AlgorithmParameters engineGetParameters() {
        if (iv == null) {
            return null;
        }
        try {
            AlgorithmParameters parameters = AlgorithmParameters.getInstance(aead ? "GCM" : "AES");
            parameters.init(aead ? new GCMParameterSpec(8 * tagSize, iv) : new IvParameterSpec(iv));
            return parameters;
        } catch (GeneralSecurityException e) {
            throw new ProviderException(e);
        }
    }

    @Override
    AlgorithmParameterSpec specOf(AlgorithmParameters parameters) throws InvalidAlgorithmParameterException {
        try {
            return aead ? parameters.getParameterSpec(GCMParameterSpec.class) : parameters.getParameterSpec(IvParameterSpec.class);
        } catch (InvalidParameterSpecException e) {
            throw new InvalidAlgorithmParameterException(e.getMessage(), e);
        }
    }
}
