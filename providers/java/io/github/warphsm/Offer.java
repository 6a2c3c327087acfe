package io.github.warphsm;

import java.security.GeneralSecurityException;
import java.security.NoSuchAlgorithmException;
import java.security.Provider;
import java.util.List;

/** A service that is made by a function rather than by reflection. */
final class Offer extends Provider.Service {
    interface Maker {
        Object make() throws GeneralSecurityException;
    }

    private final Maker maker;

    Offer(Provider provider, String type, String algorithm, Maker maker, String... aliases) {
        super(provider, type, algorithm, provider.getClass().getName(), List.of(aliases), null);
        this.maker = maker;
    }

    @Override
    public Object newInstance(Object parameter) throws NoSuchAlgorithmException {
        try {
            return maker.make();
        } catch (GeneralSecurityException e) {
            throw new NoSuchAlgorithmException(e.getMessage(), e);
        }
    }
}
