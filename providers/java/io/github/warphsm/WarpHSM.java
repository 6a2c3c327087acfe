package io.github.warphsm;

import java.nio.ByteBuffer;
import java.security.Provider;

/** The JCA provider. It loads the library and opens its token on first use. */
@SuppressWarnings("serial")
public final class WarpHSM extends Provider {
    private final transient Keys keys;

    /** Uses the token that WARPHSM_TOKEN names, or else the only one. */
    public WarpHSM() {
        this(System.getenv("WARPHSM_TOKEN"));
    }

    /** Uses the token with that label. */
    public WarpHSM(String token) {
        super("WarpHSM", "1", "SM2, SM3, SM4 and SM9 on a WarpHSM token");
        keys = new Keys(token == null || token.isEmpty() ? null : token);

        offer("KeyStore", "WarpHSM", () -> new TokenKeyStore(keys));
        offer("KeyFactory", "SM2", SM2KeyFactory::new, "EC");
        offer("KeyGenerator", "SM4", () -> new Generators.Secret(keys, KeyKind.SM4));
        offer("KeyGenerator", "HmacSM3", () -> new Generators.Secret(keys, KeyKind.HMAC), "HMAC-SM3", "HMAC/SM3");
        offer("KeyPairGenerator", "EC", () -> new Generators.Pair(keys, KeyKind.SM2, Ck.CKM_SM2_KEY_PAIR_GEN, true));
        offerPair("SM2", KeyKind.SM2, Ck.CKM_SM2_KEY_PAIR_GEN);
        offerPair("SM9-Sign", KeyKind.SM9_SIGN_MASTER, Ck.CKM_SM9_SIGN_MASTER_KEY_PAIR_GEN);
        offerPair("SM9-Enc", KeyKind.SM9_ENC_MASTER, Ck.CKM_SM9_ENC_MASTER_KEY_PAIR_GEN);

        offer("MessageDigest", "SM3", () -> new Digest(keys), oid("401"));
        offer("Signature", "SM3withSM2", () -> new Signer(keys, Ck.CKM_SM2_SM3_DER, KeyKind.SM2, KeyKind.SM2), oid("501"));
        offer("Signature", "SM3withSM2inP1363Format", () -> new Signer(keys, Ck.CKM_SM2_SM3, KeyKind.SM2, KeyKind.SM2));
        offer("Signature", "SM9", () -> new Signer(keys, Ck.CKM_SM9_SIGN, KeyKind.SM9_SIGN, KeyKind.SM9_SIGN_MASTER), "SM3withSM9");

        offerMac("HmacSM3", Ck.CKM_SM3_HMAC, KeyKind.HMAC, "HMAC-SM3", "HMAC/SM3");
        offerMac("SM4-CMAC", Ck.CKM_SM4_CMAC, KeyKind.SM4, "SM4CMAC");
        offerMac("SM4-CBC-MAC", Ck.CKM_SM4_CBC_MAC, KeyKind.SM4);
        offer("KeyAgreement", "SM2", () -> new Agreement(keys));

        offerCipher("SM2", PublicKeyCipher.Form.C1C3C2, "SM2/C1C3C2/NoPadding");
        offerCipher("SM2/C1C2C3/NoPadding", PublicKeyCipher.Form.C1C2C3, "SM2withSM3");
        offerCipher("SM2/DER/NoPadding", PublicKeyCipher.Form.DER);
        offerCipher("SM9", PublicKeyCipher.Form.SM9);
        offerSM4("SM4/ECB/PKCS5Padding", Ck.CKM_SM4_ECB_PAD, "SM4/ECB/PKCS7Padding", "SM4");
        offerSM4("SM4/ECB/NoPadding", Ck.CKM_SM4_ECB);
        offerSM4("SM4/CBC/NoPadding", Ck.CKM_SM4_CBC);
        offerSM4("SM4/CBC/PKCS5Padding", Ck.CKM_SM4_CBC_PAD, "SM4/CBC/PKCS7Padding");
        offerSM4("SM4/CTR/NoPadding", Ck.CKM_SM4_CTR, "SM4/SIC/NoPadding");
        offerSM4("SM4/CFB/NoPadding", Ck.CKM_SM4_CFB, "SM4/CFB128/NoPadding");
        offerSM4("SM4/OFB/NoPadding", Ck.CKM_SM4_OFB, "SM4/OFB128/NoPadding");
        offerSM4("SM4/GCM/NoPadding", Ck.CKM_SM4_GCM);
        offerSM4("SM4/CCM/NoPadding", Ck.CKM_SM4_CCM);
        offer("Cipher", "SM4/KWP/NoPadding", () -> new KeyWrapCipher(keys), "SM4WrapPad", "SM4KWP");
    }

    /** Returns a provider for the token with that label. keytool passes its -providerarg here. */
    @Override
    public Provider configure(String token) {
        return new WarpHSM(token);
    }

    /** Starts to describe a batch of an operation of the vendor interface, such as "sm2-sign". */
    public Batch batch(String operation, int items) {
        return new Batch(keys, operation, items);
    }

    /**
     * Returns a direct buffer that the GPU reads and writes in place. It is costly to make, and is freed
     * only when it is collected, so use it for many batches.
     */
    public ByteBuffer allocateShared(int size) {
        keys.token();
        return Memory.allocateShared(size);
    }

    /** Returns the aliases through which the JDK finds an algorithm of GM/T 0006 by its number. */
    private static String[] oid(String last) {
        return new String[] {"1.2.156.10197.1." + last, "OID.1.2.156.10197.1." + last};
    }

    private void offer(String type, String algorithm, Offer.Maker maker, String... aliases) {
        putService(new Offer(this, type, algorithm, maker, aliases));
    }

    private void offerPair(String algorithm, KeyKind kind, long mechanism) {
        offer("KeyPairGenerator", algorithm, () -> new Generators.Pair(keys, kind, mechanism, false));
    }

    private void offerMac(String name, long mechanism, KeyKind kind, String... aliases) {
        offer("Mac", name, () -> new Authenticator(keys, mechanism, kind), aliases);
    }

    private void offerCipher(String name, PublicKeyCipher.Form form, String... aliases) {
        offer("Cipher", name, () -> new PublicKeyCipher(keys, form), aliases);
    }

    private void offerSM4(String name, long mechanism, String... aliases) {
        offer("Cipher", name, () -> new SM4Cipher(keys, mechanism), aliases);
    }
}
