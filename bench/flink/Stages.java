import java.util.Arrays;
import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.state.ValueState;
import org.apache.flink.api.common.state.ValueStateDescriptor;
import org.apache.flink.streaming.api.functions.KeyedProcessFunction;
import org.apache.flink.util.Collector;

/** One keyed function for each field. Rows come in order of time, and no two payments share a time. Idle keys are never freed. */
public final class Stages {
    private static final int MCC_FRAUD = 0, MERCHANT_FRAUD = 1, CARD_FRAUD = 2, DEVICE_FRAUD = 3, CARD_DECLINES = 4,
        MERCHANT_DECLINES = 5, PAIR_DECLINES = 6, CARD_PAYMENTS = 7, DEVICE_PAYMENTS = 8, CARD_SPEND = 9,
        MERCHANT_AMOUNT = 10, DEVICE_SHARE = 11, FEATURES = 12;
    private static final long HOUR = Row.HOUR, DELAY = 2 * Row.SECOND, ALWAYS = Long.MAX_VALUE;
    private static final double SMOOTHING = 10;

    public static class Totals {
        public double n, sum;

        double mean(double empty) {
            return n == 0 ? empty : sum / n;
        }

        double toward(double prior, double smoothing) {
            return (sum + smoothing * prior) / (n + smoothing);
        }

        /** A payment counts as good, until a chargeback replaces that. */
        void learnFraud(Row row) {
            n += row.chargeback ? 0 : 1;
            sum += row.chargeback ? 1 : 0;
        }
    }

    public static final class Decayed extends Totals {
        public long asOf;

        Decayed at(long now, long halfLife) {
            double kept = n == 0 ? 0 : kept(now - asOf, halfLife);
            n *= kept;
            sum *= kept;
            asOf = now;
            return this;
        }

        /** The new label ages from its own time. */
        void learnFraud(Row row, long halfLife) {
            learnFraud(row);
            n += row.chargeback ? 1 - kept(row.time - row.paidAt, halfLife) : 0;
        }

        private static double kept(long age, long halfLife) {
            return Math.exp(-Math.log(2) * age / halfLife);
        }
    }

    /** Totals of whole numbers over a sliding window. Its log has pairs: the time at which a value is known, and the value. */
    public static final class Window extends Totals {
        public long[] log = new long[2];
        /** The pairs from oldest to known are in the totals, and those from there to end are not known yet. */
        public int oldest, known, end;

        Window at(long now, long length) {
            for (; known < end && log[known] < now; known += 2) {
                n++;
                sum += log[known + 1];
            }
            for (; oldest < known && now - log[oldest] > length; oldest += 2) {
                n--;
                sum -= log[oldest + 1];
            }
            if (length == ALWAYS) {
                oldest = known;
            }
            return this;
        }

        void add(long knownAt, long value) {
            if (end == log.length) {
                log = Arrays.copyOfRange(log, oldest, oldest + Math.max(2, 2 * (end - oldest)));
                known -= oldest;
                end -= oldest;
                oldest = 0;
            }
            log[end++] = knownAt;
            log[end++] = value;
        }

        void learnDeclined(Row row) {
            add(row.time + DELAY, row.declined ? 1 : 0);
        }
    }

    /** Keeps one value of state for each key, and passes every row on. */
    abstract static class Keyed<S> extends KeyedProcessFunction<String, Row, Row> {
        private final Class<S> type;
        private transient ValueState<S> state;

        Keyed(Class<S> type) {
            this.type = type;
        }

        /** Gives a payment its features, and then learns from the row. */
        abstract void encode(Row row, S own);

        abstract S empty();

        @Override
        public void open(OpenContext context) {
            state = getRuntimeContext().getState(new ValueStateDescriptor<>("totals", type));
        }

        @Override
        public void processElement(Row row, Context context, Collector<Row> out) throws Exception {
            S own = state.value();
            own = own == null ? empty() : own;
            encode(row, own);
            state.update(own);
            out.collect(row);
        }
    }

    public static final class All {
        public Totals fraud = new Totals();
        public Decayed recentFraud = new Decayed(), amount = new Decayed();
        public Window declines = new Window(), declines1h = new Window(), declines4h = new Window();
    }

    static final class Priors extends Keyed<All> {
        Priors() {
            super(All.class);
        }

        @Override
        All empty() {
            return new All();
        }

        @Override
        void encode(Row row, All all) {
            all.recentFraud.at(row.time, 6 * HOUR);
            if (!row.chargeback) {
                row.features = new double[FEATURES];
                row.payments = all.fraud.n;
                row.frauds = all.fraud.sum;
                row.features[MCC_FRAUD] = all.fraud.mean(0.5);
                row.features[CARD_FRAUD] = all.recentFraud.mean(0.5);
                row.features[CARD_DECLINES] = all.declines.at(row.time, ALWAYS).mean(0.5);
                row.features[MERCHANT_DECLINES] = all.declines1h.at(row.time, HOUR).mean(0.5);
                row.features[PAIR_DECLINES] = all.declines4h.at(row.time, 4 * HOUR).mean(0.5);
                row.features[MERCHANT_AMOUNT] = all.amount.at(row.time, HOUR).mean(0);
                all.declines.learnDeclined(row);
                all.declines1h.learnDeclined(row);
                all.declines4h.learnDeclined(row);
                all.amount.n++;
                all.amount.sum += row.amount;
            }
            all.fraud.learnFraud(row);
            all.recentFraud.learnFraud(row, 6 * HOUR);
        }
    }

    static final class ByMcc extends Keyed<Totals> {
        ByMcc() {
            super(Totals.class);
        }

        @Override
        Totals empty() {
            return new Totals();
        }

        @Override
        void encode(Row row, Totals fraud) {
            if (!row.chargeback) {
                row.features[MCC_FRAUD] = fraud.toward(row.features[MCC_FRAUD], SMOOTHING);
            }
            fraud.learnFraud(row);
        }
    }

    public static final class Merchant {
        public Decayed fraud = new Decayed(), amount = new Decayed();
        public Window declines = new Window();
    }

    static final class ByMerchant extends Keyed<Merchant> {
        ByMerchant() {
            super(Merchant.class);
        }

        @Override
        Merchant empty() {
            return new Merchant();
        }

        @Override
        void encode(Row row, Merchant own) {
            own.fraud.at(row.time, 6 * HOUR);
            if (!row.chargeback) {
                double[] f = row.features;
                f[MERCHANT_FRAUD] = own.fraud.toward(f[MCC_FRAUD], 50);
                f[MERCHANT_DECLINES] = own.declines.at(row.time, HOUR).toward(f[MERCHANT_DECLINES], SMOOTHING);
                f[MERCHANT_AMOUNT] = own.amount.at(row.time, HOUR).toward(f[MERCHANT_AMOUNT], SMOOTHING);
                own.declines.learnDeclined(row);
                own.amount.n++;
                own.amount.sum += row.amount;
            }
            own.fraud.learnFraud(row, 6 * HOUR);
        }
    }

    public static final class Card {
        public Decayed fraud = new Decayed();
        public Window declines = new Window(), payments = new Window(), cents = new Window();
    }

    static final class ByCard extends Keyed<Card> {
        ByCard() {
            super(Card.class);
        }

        @Override
        Card empty() {
            return new Card();
        }

        @Override
        void encode(Row row, Card own) {
            own.fraud.at(row.time, 6 * HOUR);
            if (!row.chargeback) {
                double[] f = row.features;
                f[CARD_FRAUD] = own.fraud.toward(f[CARD_FRAUD], SMOOTHING);
                f[CARD_DECLINES] = own.declines.at(row.time, ALWAYS).toward(f[CARD_DECLINES], SMOOTHING);
                f[CARD_PAYMENTS] = own.payments.at(row.time, HOUR).n;
                f[CARD_SPEND] = own.cents.at(row.time, 4 * HOUR).sum / 100;
                own.declines.learnDeclined(row);
                own.payments.add(row.time, 0);
                own.cents.add(row.time, Math.round(100 * row.amount));
            }
            own.fraud.learnFraud(row, 6 * HOUR);
        }
    }

    public static final class Device {
        public Totals fraud = new Totals();
        public Window payments = new Window();
        public long remembered, lastSeen;
    }

    static final class ByDevice extends Keyed<Device> {
        ByDevice() {
            super(Device.class);
        }

        @Override
        Device empty() {
            return new Device();
        }

        @Override
        void encode(Row row, Device own) {
            if (!row.chargeback) {
                double bad = (own.fraud.sum + 1) / (row.frauds + 2);
                double good = (own.fraud.n - own.fraud.sum + 1) / (row.payments - row.frauds + 2);
                own.remembered = row.time - own.lastSeen > 12 * HOUR ? 0 : own.remembered;
                row.features[DEVICE_FRAUD] = own.fraud.n == 0 ? 0 : Math.log(bad / good);
                row.features[DEVICE_PAYMENTS] = own.payments.at(row.time, 10 * Row.MINUTE).n;
                row.features[DEVICE_SHARE] = own.remembered / Math.max(1, row.payments);
                own.payments.add(row.time, 0);
                own.remembered++;
                own.lastSeen = row.time;
            }
            own.fraud.learnFraud(row);
        }
    }

    static final class ByCardAndMcc extends Keyed<Window> {
        ByCardAndMcc() {
            super(Window.class);
        }

        @Override
        Window empty() {
            return new Window();
        }

        @Override
        void encode(Row row, Window declines) {
            row.features[PAIR_DECLINES] = declines.at(row.time, 4 * HOUR).toward(row.features[PAIR_DECLINES], SMOOTHING);
            declines.learnDeclined(row);
        }
    }
}
