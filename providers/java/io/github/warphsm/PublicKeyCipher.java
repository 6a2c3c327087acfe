package io.github.warphsm;

import java.io.ByteArrayOutputStream;
import java.nio.ByteBuffer;
import java.security.AlgorithmParameters;
import java.security.InvalidAlgorithmParameterException;
import java.security.InvalidKeyException;
import java.security.Key;
import java.security.SecureRandom;
import java.security.spec.AlgorithmParameterSpec;
import javax.crypto.BadPaddingException;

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
        operation = operation(form.mechanism, kind == KeyKind.SM9_ENC_MASTER ? Identity.of(spec) : null, keys.adopt(key, kind));
        input = new ByteArrayOutputStream();
    }

    @Override
    byte[] process(byte[] in, int offset, int length, boolean last) {
        input.write(in, offset, length);
        if (!last) {
            return Operation.EMPTY;
        }
        byte[] whole = input.toByteArray();
        input = new ByteArrayOutputStream();
        if (form == Form.C1C2C3 && !encrypts && whole.length > C1 + C3) {
            whole = swapAt(whole, whole.length - C3);
        }
        byte[] result = operation.transform(whole, 0, whole.length, true);
        return form == Form.C1C2C3 && encrypts ? swapAt(result, C1 + C3) : result;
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
        return input.size() + length + (encrypts ? form.overhead : 0);
    }

    @Override
    protected int engineGetBlockSize() {
        return 0;
    }

    @Override
    protected byte[] engineGetIV() {
        return null;
    }

    @Override
    protected AlgorithmParameters engineGetParameters() {
        return null;
    }
}
