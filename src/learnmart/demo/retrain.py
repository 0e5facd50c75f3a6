"""`python -m learnmart.demo.retrain` trains the demo's generator again, in place. It needs torch."""

from learnmart.demo.digits import deal
from learnmart.demo.story import GENERATOR
from learnmart.encoders.pictures import pixel_encoder
from learnmart.progress import showing_progress
from learnmart.search.specnet.training import train_generator
from learnmart.storage import write_whole

if __name__ == "__main__":
    corpus, _, _ = deal()
    with showing_progress():
        generator = train_generator(corpus.pictures, corpus.labels, encoder=pixel_encoder())
    write_whole(GENERATOR, generator.to_bytes())
