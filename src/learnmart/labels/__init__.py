"""The log of answers, with labellers, review, sheets and Label Studio. It knows no learner."""
