package io.github.warphsm;

import java.io.ByteArrayOutputStream;
import java.nio.ByteBuffer;
import java.security.InvalidAlgorithmParameterException;
import java.security.InvalidKeyException;
import java.security.Key;
import java.security.SecureRandom;
import java.security.spec.AlgorithmParameterSpec;
import javax.crypto.BadPaddingException;
import javax.crypto.ShortBufferException;

/** SM2 and SM9 encryption, which take the whole message at once. */
final class PublicKeyCipher extends TokenCipher {
    private static final int C1 = 65, C3 = 32;

    enum Form {
        C1C3C2(Ck.CKM_SM2_ENCRYPT, C1 + C3),
        C1C2C3(Ck.CKM_SM2_ENCRYPT, C1 + C3),
        DER(Ck.CKM_SM2_ENCRYPT_DER, C1 + C3 + 19),
        SM9(Ck.CKM_SM9_ENCRYPT, C1 - 1 + C3);

        private final long mechanism;
        private final int overhead;

        Form(long mechanism, int overhead) {
            this.mechanism = mechanism;
            this.overhead = overhead;
        }
    }

    private final Form form;
    private ByteArrayOutputStream input;
    private Operation operation;
    private Wrapper wrapper;

    PublicKeyCipher(Keys keys, Form form) {
        super(keys);
        this.form = form;
    }

    @Override
    void start(Key key, AlgorithmParameterSpec spec, SecureRandom random) throws InvalidKeyException, InvalidAlgorithmParameterException {
        if (key instanceof TokenKey == encrypts) {
            throw new InvalidKeyException("a public key encrypts, and a private key on the token decrypts");
        }
        KeyKind kind = form != Form.SM9 ? KeyKind.SM2 : encrypts ? KeyKind.SM9_ENC_MASTER : KeyKind.SM9_ENC;
        if (spec != null && kind != KeyKind.SM9_ENC_MASTER) {
            throw new InvalidAlgorithmParameterException("only SM9 encryption takes a parameter");
        }
        byte[] parameter = kind == KeyKind.SM9_ENC_MASTER ? Identity.of(spec) : null;
        wrapper = new Wrapper(keys.adopt(key, kind), form.mechanism, parameter);
        operation = operation(form.mechanism, parameter, wrapper.key());
        input = new ByteArrayOutputStream();
    }

    @Override
    Wrapper wrapper() {
        return wrapper;
    }

    @Override
    byte[] update(byte[] in, int offset, int length, int room) {
        input.write(in, offset, length);
        return Operation.EMPTY;
    }

    @Override
    byte[] finish(byte[] in, int offset, int length, int room) throws ShortBufferException {
        // DER's overhead varies, so only decrypting it tells the size of the message.
        need(form == Form.DER && !encrypts ? 0 : engineGetOutputSize(length), room);
        ByteArrayOutputStream earlier = input;
        input = new ByteArrayOutputStream();
        byte[] result = transform(Operation.append(earlier.toByteArray(), in, offset, length));
        if (result.length > room) {
            input = earlier;
            need(result.length, room);
        }
        return result;
    }

    private byte[] transform(byte[] whole) {
        byte[] result = operation.transform(encrypts ? whole : reorder(whole), 0, whole.length, true);
        return encrypts ? reorder(result) : result;
    }

    @Override
    byte[] reorder(byte[] text) {
        return form != Form.C1C2C3 || text.length <= C1 + C3 ? text : swapAt(text, encrypts ? C1 + C3 : text.length - C3);
    }

    /** Exchanges the two parts that follow C1. */
    private static byte[] swapAt(byte[] text, int cut) {
        return ByteBuffer.allocate(text.length).put(text, 0, C1).put(text, cut, text.length - cut).put(text, C1, cut - C1).array();
    }

    @Override
    BadPaddingException badCiphertext() {
        return new BadPaddingException("the ciphertext is damaged or for another key"
                + (form == Form.SM9 ? "" : ", or is not in the form " + form + " (BouncyCastle writes C1C2C3, and OpenSSL DER)"));
    }

    @Override
    protected int engineGetOutputSize(int length) {
        int total = Math.addExact(input.size(), length);
        return encrypts ? Math.addExact(total, form.overhead) : Math.max(0, total - (form == Form.DER ? C3 : form.overhead));
    }

    @Override
    protected int engineGetBlockSize() {
        return 0;
    }
}
