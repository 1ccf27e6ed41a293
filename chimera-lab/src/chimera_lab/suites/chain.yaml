# Each step works on the answer before it. Every step is reversible, so an error is never lost.
name: chain
start: 14
tasks:
  - {id: step-1, prompt: "Add 17 to {state}. What is the result?", answer: 31}
  - {id: step-2, prompt: "Double {state}. What is the result?", answer: 62}
  - {id: step-3, prompt: "Subtract 29 from {state}. What is the result?", answer: 33}
  - {id: step-4, prompt: "Add 46 to {state}. What is the result?", answer: 79}
  - {id: step-5, prompt: "Triple {state}. What is the result?", answer: 237}
  - {id: step-6, prompt: "Subtract 158 from {state}. What is the result?", answer: 79}
  - {id: step-7, prompt: "Add 23 to {state}. What is the result?", answer: 102}
  - {id: step-8, prompt: "Subtract 67 from {state}. What is the result?", answer: 35}
  - {id: step-9, prompt: "Double {state}. What is the result?", answer: 70}
  - {id: step-10, prompt: "Subtract 44 from {state}. What is the result?", answer: 26}
  - {id: step-11, prompt: "Add 35 to {state}. What is the result?", answer: 61}
  - {id: step-12, prompt: "Subtract 45 from {state}. What is the result?", answer: 16}
  - {id: step-13, prompt: "Add 17 to {state}. What is the result?", answer: 33}
  - {id: step-14, prompt: "Double {state}. What is the result?", answer: 66}
  - {id: step-15, prompt: "Subtract 29 from {state}. What is the result?", answer: 37}
  - {id: step-16, prompt: "Add 46 to {state}. What is the result?", answer: 83}
  - {id: step-17, prompt: "Triple {state}. What is the result?", answer: 249}
  - {id: step-18, prompt: "Subtract 158 from {state}. What is the result?", answer: 91}
  - {id: step-19, prompt: "Add 23 to {state}. What is the result?", answer: 114}
  - {id: step-20, prompt: "Subtract 67 from {state}. What is the result?", answer: 47}
  - {id: step-21, prompt: "Double {state}. What is the result?", answer: 94}
  - {id: step-22, prompt: "Subtract 44 from {state}. What is the result?", answer: 50}
  - {id: step-23, prompt: "Add 35 to {state}. What is the result?", answer: 85}
  - {id: step-24, prompt: "Subtract 45 from {state}. What is the result?", answer: 40}
