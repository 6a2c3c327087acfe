package io.github.warphsm;

import java.security.ProviderException;

/** A PKCS#11 call failed. The library's log, which WARPHSM_LOG turns on, has the cause in words. */
public final class TokenException extends ProviderException {
    private static final long serialVersionUID = 1;

    private final long code;

    TokenException(String function, long code) {
        super(function + ": " + Ck.errorName(code));
        this.code = code;
    }

    /** Returns the CK_RV. */
    public long getCode() {
        return code;
    }
}
