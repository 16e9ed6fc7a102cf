import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.state.ValueState;
import org.apache.flink.api.common.state.ValueStateDescriptor;
import org.apache.flink.streaming.api.functions.KeyedProcessFunction;
import org.apache.flink.util.Collector;

/** Keyed by id, it puts payments and chargebacks in order of time, and gives each chargeback its payment's categories. */
final class Join extends KeyedProcessFunction<String, Row, Row> {
    private static final long HORIZON = 2 * Row.HOUR;

    /** A payment that waits for its turn, and after that the chargeback that it would get. */
    private transient ValueState<Row> open;

    @Override
    public void open(OpenContext context) {
        open = getRuntimeContext().getState(new ValueStateDescriptor<>("open", Row.class));
    }

    @Override
    public void processElement(Row row, Context context, Collector<Row> out) throws Exception {
        if (!row.chargeback) {
            open.update(row);
        }
        context.timerService().registerEventTimeTimer(row.turn());
    }

    @Override
    public void onTimer(long turn, OnTimerContext context, Collector<Row> out) throws Exception {
        Row row = open.value();
        if (row == null) {
            return;
        }
        if (!row.chargeback) {
            if (turn == row.turn()) {
                open.update(row.asChargeback());
                context.timerService().registerEventTimeTimer(turn + 2 * (HORIZON + 1));
                out.collect(row);
            }
            return;
        }
        open.clear();
        if (turn % 2 == 1) {
            row.time = turn / 2;
            out.collect(row);
        }
    }
}
