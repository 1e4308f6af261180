import java.io.FileReader;
import weka.classifiers.trees.M5P;
import weka.core.Instances;

/** Weka's M5P on an ARFF file whose last attribute is the target. */
public class M5 {
    /** `show FILE ROWS` fits the first rows and predicts the rest. `time FILE FOLDS` cross-validates. */
    public static void main(String[] arguments) throws Exception {
        Instances all = new Instances(new FileReader(arguments[1]));
        all.setClassIndex(all.numAttributes() - 1);
        int number = Integer.parseInt(arguments[2]);
        if (arguments[0].equals("show")) {
            M5P model = new M5P();
            model.buildClassifier(new Instances(all, 0, number));
            System.out.println(model);
            for (int row = number; row < all.numInstances(); row++) {
                System.out.println("predicted " + model.classifyInstance(all.instance(row)));
            }
            return;
        }
        // The best round counts, so that the JIT compiler has warmed up.
        double best = Double.MAX_VALUE;
        for (int round = 0; round < (all.numInstances() < 10000 ? 8 : 1); round++) {
            double seconds = 0;
            for (int fold = 0; fold < number; fold++) {
                Instances train = all.trainCV(number, fold);
                long started = System.nanoTime();
                new M5P().buildClassifier(train);
                seconds += (System.nanoTime() - started) / 1e9;
            }
            best = Math.min(best, seconds);
        }
        System.out.println(best);
    }
}
