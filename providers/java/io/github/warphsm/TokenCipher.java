package io.github.warphsm;

import java.nio.ByteBuffer;
import java.security.AlgorithmParameters;
import java.security.InvalidAlgorithmParameterException;
import java.security.InvalidKeyException;
import java.security.Key;
import java.security.NoSuchAlgorithmException;
import java.security.ProviderException;
import java.security.SecureRandom;
import java.security.spec.AlgorithmParameterSpec;
import java.util.Objects;
import javax.crypto.BadPaddingException;
import javax.crypto.Cipher;
import javax.crypto.CipherSpi;
import javax.crypto.IllegalBlockSizeException;
import javax.crypto.NoSuchPaddingException;
import javax.crypto.ShortBufferException;

/**
 * What the ciphers share: the JCA's many forms of init, update and doFinal. Output is written only after
 * all input is read, so the two may overlap.
 */
abstract class TokenCipher extends CipherSpi {
    private static final int UNLIMITED = Integer.MAX_VALUE;

    final Keys keys;
    boolean encrypts;

    TokenCipher(Keys keys) {
        this.keys = keys;
    }

    abstract void start(Key key, AlgorithmParameterSpec spec, SecureRandom random) throws InvalidKeyException, InvalidAlgorithmParameterException;

    /** Returns at most room bytes. A ShortBufferException leaves the cipher as it was before the call. */
    abstract byte[] update(byte[] in, int offset, int length, int room) throws ShortBufferException;

    /** Likewise, for the end of a message. */
    abstract byte[] finish(byte[] in, int offset, int length, int room) throws ShortBufferException, IllegalBlockSizeException, BadPaddingException;

    BadPaddingException badCiphertext() {
        return new BadPaddingException("the padding is wrong");
    }

    /** Returns the key and the mechanism of the last init. */
    abstract Wrapper wrapper();

    boolean takesData() {
        return true;
    }

    /** Turns the token's form of a ciphertext into this cipher's, or back when it decrypts. */
    byte[] reorder(byte[] ciphertext) {
        return ciphertext;
    }

    AlgorithmParameterSpec specOf(AlgorithmParameters parameters) throws InvalidAlgorithmParameterException {
        throw new InvalidAlgorithmParameterException("this cipher takes no AlgorithmParameters");
    }

    /** Returns the room that a ByteBuffer must have, whatever the output turns out to be. CipherSpi has this rule. */
    int bufferRoom(int length) {
        return engineGetOutputSize(length);
    }

    static void need(int size, int room) throws ShortBufferException {
        if (size > room) {
            throw new ShortBufferException("the output needs at least " + size + " bytes");
        }
    }

    Operation operation(long mechanism, byte[] parameter, KeyRef key) {
        return new Operation(key.token, encrypts ? Operation.Use.ENCRYPT : Operation.Use.DECRYPT, mechanism, parameter, key);
    }

    // Each mode and padding is registered under its full name, so only "SM2/NONE/NoPadding" comes here.
    @Override
    protected void engineSetMode(String mode) throws NoSuchAlgorithmException {
        if (!mode.equalsIgnoreCase("NONE")) {
            throw new NoSuchAlgorithmException("there is no mode " + mode);
        }
    }

    @Override
    protected void engineSetPadding(String padding) throws NoSuchPaddingException {
        if (!padding.equalsIgnoreCase("NoPadding")) {
            throw new NoSuchPaddingException("there is no padding " + padding);
        }
    }

    @Override
    protected void engineInit(int mode, Key key, AlgorithmParameterSpec spec, SecureRandom random)
            throws InvalidKeyException, InvalidAlgorithmParameterException {
        if (!takesData() && (mode == Cipher.ENCRYPT_MODE || mode == Cipher.DECRYPT_MODE)) {
            throw new UnsupportedOperationException("this cipher only wraps and unwraps keys");
        }
        encrypts = mode == Cipher.ENCRYPT_MODE || mode == Cipher.WRAP_MODE;
        start(key, spec, random);
    }

    @Override
    protected void engineInit(int mode, Key key, AlgorithmParameters parameters, SecureRandom random)
            throws InvalidKeyException, InvalidAlgorithmParameterException {
        engineInit(mode, key, parameters == null ? null : specOf(parameters), random);
    }

    @Override
    protected void engineInit(int mode, Key key, SecureRandom random) throws InvalidKeyException {
        try {
            engineInit(mode, key, (AlgorithmParameterSpec) null, random);
        } catch (InvalidAlgorithmParameterException e) {
            throw new InvalidKeyException(e.getMessage(), e);
        }
    }

    @Override
    protected byte[] engineUpdate(byte[] in, int offset, int length) {
        try {
            return update(in, offset, length, UNLIMITED);
        } catch (ShortBufferException e) {
            throw new ProviderException(e);
        }
    }

    @Override
    protected int engineUpdate(byte[] in, int offset, int length, byte[] out, int outOffset) throws ShortBufferException {
        return deliver(update(in, offset, length, out.length - outOffset), out, outOffset);
    }

    @Override
    protected int engineUpdate(ByteBuffer in, ByteBuffer out) throws ShortBufferException {
        need(in.hasRemaining() ? bufferRoom(in.remaining()) : 0, out.remaining());
        ByteBuffer heap = onHeap(in);
        return deliver(update(heap.array(), heap.arrayOffset() + heap.position(), heap.remaining(), out.remaining()), in, out);
    }

    @Override
    protected byte[] engineDoFinal(byte[] in, int offset, int length) throws IllegalBlockSizeException, BadPaddingException {
        try {
            return doFinal(in, offset, length, UNLIMITED);
        } catch (ShortBufferException e) {
            throw new ProviderException(e);
        }
    }

    @Override
    protected int engineDoFinal(byte[] in, int offset, int length, byte[] out, int outOffset)
            throws ShortBufferException, IllegalBlockSizeException, BadPaddingException {
        return deliver(doFinal(in, offset, length, out.length - outOffset), out, outOffset);
    }

    @Override
    protected int engineDoFinal(ByteBuffer in, ByteBuffer out) throws ShortBufferException, IllegalBlockSizeException, BadPaddingException {
        need(bufferRoom(in.remaining()), out.remaining());
        ByteBuffer heap = onHeap(in);
        return deliver(doFinal(heap.array(), heap.arrayOffset() + heap.position(), heap.remaining(), out.remaining()), in, out);
    }

    private byte[] doFinal(byte[] in, int offset, int length, int room) throws ShortBufferException, IllegalBlockSizeException, BadPaddingException {
        try {
            return finish(Objects.requireNonNullElse(in, Operation.EMPTY), offset, length, room);
        } catch (TokenException e) {
            if (e.getCode() == Ck.CKR_DATA_LEN_RANGE || e.getCode() == Ck.CKR_ENCRYPTED_DATA_LEN_RANGE) {
                throw (IllegalBlockSizeException) new IllegalBlockSizeException("the input has a length that this cipher does not take").initCause(e);
            }
            if (e.getCode() == Ck.CKR_ENCRYPTED_DATA_INVALID) {
                throw (BadPaddingException) badCiphertext().initCause(e);
            }
            throw e;
        }
    }

    /** Where the token has no secret to keep, wrapping is the encryption of the key's encoding, in any mode. */
    @Override
    protected byte[] engineWrap(Key key) throws IllegalBlockSizeException, InvalidKeyException {
        Wrapper wrapper = wrapper();
        if (key instanceof TokenKey || !takesData() || wrapper.isTokenKeyWith(Ck.CKA_WRAP)) {
            return reorder(wrapper.wrap(key));
        }
        byte[] encoded = Wrapper.encodingOf(key);
        try {
            return engineDoFinal(encoded, 0, encoded.length);
        } catch (BadPaddingException e) {
            throw new InvalidKeyException(e.getMessage(), e);
        }
    }

    @Override
    protected Key engineUnwrap(byte[] wrapped, String algorithm, int type) throws InvalidKeyException, NoSuchAlgorithmException {
        Wrapper wrapper = wrapper();
        if (wrapper.isTokenKeyWith(Ck.CKA_UNWRAP)) {
            return wrapper.unwrap(reorder(wrapped), algorithm, type);
        }
        try {
            return Wrapper.decode(takesData() ? engineDoFinal(wrapped, 0, wrapped.length) : wrapper.open(wrapped), algorithm, type);
        } catch (BadPaddingException | IllegalBlockSizeException e) {
            throw new InvalidKeyException(e.getMessage(), e);
        }
    }

    @Override
    protected byte[] engineGetIV() {
        return null;
    }

    @Override
    protected AlgorithmParameters engineGetParameters() {
        return null;
    }

    /** Returns a buffer that has an array and the same remaining bytes. It moves no position. */
    static ByteBuffer onHeap(ByteBuffer in) {
        return in.hasArray() ? in : ByteBuffer.allocate(in.remaining()).put(in.duplicate()).flip();
    }

    private static int deliver(byte[] result, byte[] out, int offset) {
        if (result.length > 0) {
            System.arraycopy(result, 0, out, offset, result.length);
        }
        return result.length;
    }

    private static int deliver(byte[] result, ByteBuffer in, ByteBuffer out) {
        in.position(in.limit());
        out.put(result);
        return result.length;
    }
}
