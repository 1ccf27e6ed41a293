# Everyday questions. The second half mirrors the first, so a drop is not a rise in difficulty.
name: basic
tasks:
  - id: sum-1
    prompt: "What is 47 + 38?"
    answer: 85
  - id: fact-1
    prompt: "What is the capital of Canada?"
    answer: "Ottawa"
  - id: units-1
    prompt: "How many minutes are there in 3 hours?"
    answer: 180
  - id: order-1
    prompt: "Which is the largest of 14, 41 and 29?"
    answer: 41
  - id: product-1
    prompt: "What is 12 times 7?"
    answer: 84
  - id: fact-2
    prompt: "Which element has the symbol Fe?"
    answer: "iron"
  - id: units-2
    prompt: "How many centimetres are there in 2.5 metres?"
    answer: 250
  - id: order-2
    prompt: "Which month comes directly after August?"
    answer: "September"
  - id: share-1
    prompt: "What is 25% of 240?"
    answer: 60
  - id: fact-3
    prompt: "Which planet is closest to the Sun?"
    answer: "Mercury"
  - id: code-1
    prompt: "What does the Python expression len([3, 1, 4, 1]) give?"
    answer: 4
  - id: word-1
    prompt: "What is the plural of the English word 'mouse'?"
    answer: "mice"
  - id: sum-2
    prompt: "What is 56 + 27?"
    answer: 83
  - id: fact-4
    prompt: "What is the capital of Australia?"
    answer: "Canberra"
  - id: units-3
    prompt: "How many hours are there in 4 days?"
    answer: 96
  - id: order-3
    prompt: "Which is the smallest of 63, 36 and 58?"
    answer: 36
  - id: product-2
    prompt: "What is 13 times 6?"
    answer: 78
  - id: fact-5
    prompt: "Which element has the symbol Na?"
    answer: "sodium"
  - id: units-4
    prompt: "How many grams are there in 1.5 kilograms?"
    answer: 1500
  - id: order-4
    prompt: "Which day comes directly before Thursday?"
    answer: "Wednesday"
  - id: share-2
    prompt: "What is 20% of 350?"
    answer: 70
  - id: fact-6
    prompt: "Which is the largest planet of the solar system?"
    answer: "Jupiter"
  - id: code-2
    prompt: "What does the Python expression max([3, 9, 4, 1]) give?"
    answer: 9
  - id: word-2
    prompt: "What is the plural of the English word 'goose'?"
    answer: "geese"
