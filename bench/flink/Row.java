/** A payment on its way to its features, or a chargeback. Times are in microseconds. */
public final class Row {
    public static final long SECOND = 1_000_000, MINUTE = 60 * SECOND, HOUR = 60 * MINUTE;

    public boolean chargeback, declined;
    /** When it became known, and when the payment was made. */
    public long time, paidAt;
    public String id, card, device, merchant, mcc, currency, description;
    public double amount;
    /** In the output's order. Until a mean is worked out, its place holds its prior. */
    public double[] features;
    /** The totals over all categories that the weight of evidence and the frequency need. */
    public double payments, frauds;

    /** Its timestamp for Flink's timers. A label sorts after a payment of the same instant, which must not see it. */
    long turn() {
        return 2 * time + (chargeback ? 1 : 0);
    }

    /** Returns the chargeback that this payment would get, with no time yet. */
    Row asChargeback() {
        Row label = new Row();
        label.chargeback = true;
        label.paidAt = time;
        label.card = card;
        label.device = device;
        label.merchant = merchant;
        label.mcc = mcc;
        return label;
    }
}
